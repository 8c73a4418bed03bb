---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Move a running fleet to TLS
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Move a running fleet to TLS
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_tls
        tasks_from: enable
