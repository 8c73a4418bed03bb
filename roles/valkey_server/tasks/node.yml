---
- name: Keep the directories, the service and the reserved accounts
  module_defaults:
    group/keyfleet.valkey.valkey: {}
    keyfleet.valkey.valkey_node: >-
      {{ __valkey_declared | keyfleet.valkey.node_options(__valkey_secrets, __valkey_kind, __valkey_names | default(none)) }}
  keyfleet.valkey.valkey_node:
    record: "{{ __valkey_record | default(__valkey_declared.record) }}"
    stop: "{{ __valkey_stop | default(false) }}"
    operator_step: "{{ __valkey_operator_step | default(omit) }}"
  become: true
  loop: "{{ __valkey_kinds }}"
  loop_control:
    loop_var: __valkey_kind
