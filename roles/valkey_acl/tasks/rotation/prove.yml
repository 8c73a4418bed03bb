---
- name: Prove each password by logging in
  keyfleet.valkey.valkey_acl_rotation:
    users: "{{ __valkey_declared | keyfleet.valkey.evidence(__valkey_secrets, __valkey_kind, [__valkey_step.name]) }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  loop: "{{ __valkey_step.kinds[inventory_hostname] }}"
  loop_control:
    loop_var: __valkey_kind
