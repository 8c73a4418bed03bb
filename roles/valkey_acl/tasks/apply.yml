---
- name: Set the users
  ansible.builtin.import_tasks: users.yml
  when: __valkey_todo.apply.acl
