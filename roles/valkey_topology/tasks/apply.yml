---
- name: Link the nodes
  ansible.builtin.include_tasks: set_up.yml
  when: __valkey_plan.changes_topology
