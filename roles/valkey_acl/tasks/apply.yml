---
- name: Set up the users
  ansible.builtin.include_tasks: set_up.yml
  when: __valkey_fleet_todo.apply.acl
