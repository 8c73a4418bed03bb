---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Issue a client certificate
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Issue it, without contacting a node
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_tls
        tasks_from: issue_client
