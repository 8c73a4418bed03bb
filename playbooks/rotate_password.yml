---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Rotate a password
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Rotate a password
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_acl
        tasks_from: rotate
