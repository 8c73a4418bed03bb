---
- name: Survey the node
  module_defaults:
    group/keyfleet.valkey.valkey: {}
    keyfleet.valkey.valkey_info: >-
      {{ __valkey_declared | keyfleet.valkey.visit_options(
           __valkey_kind,
           store=none if __valkey_unrehearsed is defined else __valkey_store,
           secrets=__valkey_secrets | default({}),
           peers=__valkey_peers | default(none)) }}
  keyfleet.valkey.valkey_info:
  become: true
  loop: "{{ __valkey_declared.instances | list }}"
  loop_control:
    loop_var: __valkey_kind
  register: __valkey_survey
