---
- name: Keep the directories, the service and the reserved accounts
  module_defaults:
    keyfleet.valkey.valkey_node: >-
      {{ __valkey_declared | keyfleet.valkey.node_options(__valkey_fleet_access, __valkey_fleet_instance.kind) }}
  keyfleet.valkey.valkey_node:
    record: "{{ __valkey_record | default(__valkey_declared.record) }}"
    accounts: >-
      {{ __valkey_fleet_access.accounts | selectattr('name', 'in', __valkey_names) if __valkey_names is defined
         else __valkey_fleet_access.accounts }}
    operator_step: "{{ __valkey_operator_step | default(omit) }}"
  become: true
  loop: "{{ __valkey_kinds }}"
  loop_control:
    loop_var: __valkey_kind
