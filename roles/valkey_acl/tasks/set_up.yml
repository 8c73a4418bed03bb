---
- name: Set the users, and prove their new passwords by logging in
  ansible.builtin.import_tasks: users.yml
  vars:
    __valkey_kinds: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.users') | map(attribute='key') }}"
    # Closing a user that links log in as would break them, so it waits until valkey_topology has moved them.
    __valkey_spared: "{{ __valkey_plan.former_link_users + ['default'] if __valkey_plan.former_link_users else [] }}"
    __valkey_names: "{{ __valkey_fleet_instance_todo.only_users }}"
    __valkey_proved: "{{ __valkey_fleet_instance_todo.adding }}"
  when: __valkey_fleet_todo.apply.acl
