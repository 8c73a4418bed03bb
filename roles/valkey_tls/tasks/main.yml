---
- name: Apply this role's part of site
  vars:
    __valkey_operation: site
    __valkey_roles: [tls]
  tags: [valkey_tls]
  block:
    - name: Inspect, plan and apply
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: run
