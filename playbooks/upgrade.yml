---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Upgrade the fleet, one instance at a time
  hosts: "{{ 'valkey' if valkey_target | default(omit, true) == omit else valkey_target }}"
  gather_facts: false
  strategy: linear
  vars:
    __valkey_operation: upgrade
  tasks:
    - name: Inspect, plan and apply
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: run
