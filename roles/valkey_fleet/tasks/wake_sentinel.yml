---
- name: Start the stopped Sentinel
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: service
  vars:
    __valkey_starting: sentinel

- name: Survey again
  ansible.builtin.import_tasks: survey.yml
