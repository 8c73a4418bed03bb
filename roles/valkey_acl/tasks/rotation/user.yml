---
- name: Set the user's passwords
  ansible.builtin.import_tasks: users.yml
  vars:
    __valkey_kinds: "{{ __valkey_step.kinds[inventory_hostname] }}"
    __valkey_names: ["{{ __valkey_step.name }}"]
