---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Restart the fleet, one instance at a time
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Declare, survey, judge and restart
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: restart
        public: true
