---
# Runs the operation named in __valkey_operation: a file of plugins/plugin_utils/_operations.
- name: Refuse an older ansible-core
  ansible.builtin.fail:
    msg: keyfleet.valkey needs ansible-core 2.16 or later, and this is {{ ansible_version.full }}.
  run_once: true
  any_errors_fatal: true
  ignore_errors: false
  when: ansible_version.major == 2 and ansible_version.minor < 16

- name: Load the defaults of valkey_server
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: defaults

- name: Load the defaults of valkey_tls
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_tls
    tasks_from: defaults

- name: Load the defaults of valkey_acl
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: defaults

- name: Load the defaults of valkey_topology
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_topology
    tasks_from: defaults

- name: Load the defaults of valkey_firewall
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_firewall
    tasks_from: defaults

- name: Load the defaults of valkey_client
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_client
    tasks_from: defaults

- name: Read the variables
  keyfleet.valkey.valkey_spec:
  no_log: true
  register: __valkey_spec

# no_log hides no secret here. It keeps -v from printing the summary of work that has not been done yet.
- name: Check the variables
  keyfleet.valkey.valkey_plan:
    operation: "{{ __valkey_operation }}"
    roles: "{{ __valkey_roles | default(['server', 'tls', 'acl', 'topology', 'firewall', 'client']) }}"
  run_once: true
  no_log: true
  register: __valkey_plan

# The first plan always has an action: it reads the store, or refuses.
- name: Start
  ansible.builtin.import_tasks: apply.yml
