---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Secure the Valkey fleet
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Declare, survey, judge, apply and prove
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: converge
        public: true
