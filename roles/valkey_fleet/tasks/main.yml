---
- name: Check the fleet, and create or update its store
  ansible.builtin.import_tasks: run.yml
  vars:
    __valkey_operation: store
