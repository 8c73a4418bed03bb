---
- name: Close the users' connections, so that each shakes hands again
  keyfleet.valkey.valkey_acl_rotation:
    users: []
    everyone: true
    disconnect: all
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  loop: "{{ __valkey_declared.instances | list }}"
  loop_control:
    loop_var: __valkey_kind
