---
- name: Look again at the nodes
  ansible.builtin.include_tasks: again.yml
  when: __valkey_plan.changes_nodes and not ansible_check_mode
