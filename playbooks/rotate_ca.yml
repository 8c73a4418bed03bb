---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Rotate the CA
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Rotate the CA
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_tls
        tasks_from: rotate
