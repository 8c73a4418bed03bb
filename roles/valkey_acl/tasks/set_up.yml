---
- name: Set and prove the users
  vars:
    # Closing a user that links log in as would break them, so it waits until valkey_topology has moved them.
    __valkey_spared: "{{ __valkey_plan.former_link_users + ['default'] if __valkey_plan.former_link_users else [] }}"
  block:
    - name: Set the users
      ansible.builtin.import_tasks: users.yml
      vars:
        __valkey_kinds: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.users') | map(attribute='key') }}"

    - name: Prove new passwords by logging in
      keyfleet.valkey.valkey_acl_rotation:
        users: "{{ __valkey_fleet_access | keyfleet.valkey.evidence(__valkey_fleet_instance_todo.adding | difference(__valkey_spared), 'opening') }}"
        overlaps_file: "{{ __valkey_fleet_instance.node_dir }}/overlaps.json"
      module_defaults:
        group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
      become: true
      loop: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.adding') | map(attribute='key') }}"
      loop_control:
        loop_var: __valkey_kind
      when: not ansible_check_mode
