---
# The plan has work only for the roles that take part in the run.
- name: Prepare
  ansible.builtin.import_tasks: prepare.yml

- name: Set up the servers
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: apply

- name: Set up TLS
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_tls
    tasks_from: apply

- name: Start the servers
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: start

- name: Set the users
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: apply

- name: Look again at the nodes
  ansible.builtin.include_tasks: again.yml
  when: __valkey_plan.changes_nodes and not ansible_check_mode

- name: Link the nodes
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_topology
    tasks_from: apply

- name: Close default, now that no link uses it
  ansible.builtin.include_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: after_links
  when: __valkey_plan.changes_users and not ansible_check_mode
