---
- name: Write the stopped Sentinel's directives
  module_defaults:
    group/keyfleet.valkey.valkey: {}
    keyfleet.valkey.valkey_sentinel: "{{ __valkey_owner | keyfleet.valkey.config_options('sentinel') }}"
  keyfleet.valkey.valkey_sentinel:
    content: >-
      {{ __valkey_owner | keyfleet.valkey.tls_directives(
           'sentinel', hostvars[__valkey_owner.name].__valkey_survey.results[0].tls_files.files | default(none)) }}
  become: true
