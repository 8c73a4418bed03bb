---
- name: Set the users, and prove their new passwords by logging in
  ansible.builtin.import_tasks: users.yml
  vars:
    __valkey_kinds: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.users') | map(attribute='key') }}"
    # Closing a user that links log in as would break them, so it waits until valkey_topology has moved them.
    __valkey_spared: "{{ __valkey_plan.former_link_users + ['default'] if __valkey_plan.former_link_users else [] }}"
    __valkey_names: "{{ __valkey_fleet_instance_todo.only_users }}"
    __valkey_proved: "{{ __valkey_fleet_instance_todo.adding }}"

- name: Prove the new passwords of system accounts
  keyfleet.valkey.valkey_acl_rotation:
    users: "{{ __valkey_declared | keyfleet.valkey.evidence(__valkey_secrets, __valkey_kind, __valkey_accounts) }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  vars:
    __valkey_accounts: "{{ __valkey_fleet_instance_todo.adding | intersect(__valkey_declared.accounts) }}"
  become: true
  loop: "{{ __valkey_declared.instances | list }}"
  loop_control:
    loop_var: __valkey_kind
  when: __valkey_accounts | length > 0 and not ansible_check_mode
