---
- name: Set up TLS
  ansible.builtin.include_tasks: set_up.yml
  when: __valkey_fleet_todo.apply.tls
