---
- name: Apply this role's part of site
  vars:
    __valkey_operation: site
    __valkey_roles: [firewall]
  tags: [valkey_firewall]
  block:
    - name: Inspect, plan and apply
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: run
