---
- name: Start the server
  ansible.builtin.include_tasks: start_instance.yml
  when: __valkey_fleet_todo.apply.server and __valkey_fleet_instance_todo.start
