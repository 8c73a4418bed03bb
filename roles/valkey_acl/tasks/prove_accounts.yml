---
- name: Prove the new passwords of system accounts
  keyfleet.valkey.valkey_acl_rotation:
    users: >-
      {{ __valkey_declared | keyfleet.valkey.evidence(
           __valkey_secrets, __valkey_kind, __valkey_fleet_instance_todo.adding_accounts) }}
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  loop: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.adding_accounts') | map(attribute='key') }}"
  loop_control:
    loop_var: __valkey_kind
