---
- name: Give each node its certificate
  ansible.builtin.import_tasks: certificate.yml

- name: Learn the files' names for the Sentinel
  ansible.builtin.include_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: visit
  when: "'sentinel' in __valkey_declared.instances"
