---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Revoke a user's passwords
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Revoke a user's passwords
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_acl
        tasks_from: revoke
