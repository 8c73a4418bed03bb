---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Audit the fleet
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Look, judge and report
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: audit
        public: true
