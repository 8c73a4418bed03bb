---
- name: Link the nodes
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_topology
    tasks_from: apply

- name: Close default, now that no link uses it
  ansible.builtin.include_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: after_links
  when: __valkey_plan.changes_users and not ansible_check_mode

- name: Restart and prove
  ansible.builtin.import_tasks: prove.yml
