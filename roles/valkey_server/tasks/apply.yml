---
- name: Set up the server
  ansible.builtin.include_tasks: set_up.yml
  when: __valkey_fleet_todo.apply.server
