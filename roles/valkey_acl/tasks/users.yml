---
- name: Reconcile the users
  module_defaults:
    group/keyfleet.valkey.valkey: {}
    keyfleet.valkey.valkey_acl_user: >-
      {{ __valkey_declared | keyfleet.valkey.acl_options(
           __valkey_secrets,
           __valkey_kind,
           names=__valkey_names | default(none),
           spared=__valkey_spared | default([]),
           proved=__valkey_proved | default([])) }}
  keyfleet.valkey.valkey_acl_user:
  become: true
  loop: "{{ __valkey_kinds }}"
  loop_control:
    loop_var: __valkey_kind
