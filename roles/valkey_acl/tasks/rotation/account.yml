---
- name: Set the account's passwords
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: node
  vars:
    __valkey_kinds: "{{ __valkey_rotation.kinds[inventory_hostname] }}"
    __valkey_operator_step: "{{ __valkey_action.step | default(omit) }}"
