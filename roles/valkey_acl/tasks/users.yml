---
- name: Reconcile the users
  keyfleet.valkey.valkey_acl_user:
    users: >-
      {{ __valkey_fleet_access.users | selectattr('name', 'in', __valkey_names) if __valkey_names is defined
         else __valkey_fleet_access.users | rejectattr('name', 'in', __valkey_spared | default([])) }}
    purge: "{{ __valkey_declared.purge and __valkey_names is not defined and not __valkey_spared | default([]) }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  loop: "{{ __valkey_kinds }}"
  loop_control:
    loop_var: __valkey_kind
