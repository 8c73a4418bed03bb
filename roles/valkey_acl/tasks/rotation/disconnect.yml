---
- name: Close the account's other connections
  keyfleet.valkey.valkey_acl_rotation:
    users:
      - name: "{{ __valkey_step.name }}"
    disconnect: all
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  loop: "{{ __valkey_step.kinds[inventory_hostname] }}"
  loop_control:
    loop_var: __valkey_kind
