---
- name: Set up the running Sentinel
  module_defaults:
    group/keyfleet.valkey.valkey: {}
    keyfleet.valkey.valkey_sentinel: >-
      {{ __valkey_declared | keyfleet.valkey.sentinel_options(__valkey_secrets, __valkey_monitor | default(none)) }}
  keyfleet.valkey.valkey_sentinel:
  become: true
