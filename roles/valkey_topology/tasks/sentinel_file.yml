---
- name: Write the stopped Sentinel's directives
  module_defaults:
    keyfleet.valkey.valkey_sentinel: "{{ __valkey_owner | keyfleet.valkey.config_options('sentinel') }}"
  keyfleet.valkey.valkey_sentinel:
    content: >-
      {{ lookup('ansible.builtin.template', __valkey_tls_template, template_vars={
           'host': __valkey_owner, 'kind': 'sentinel',
           'files': hostvars[__valkey_owner.name].__valkey_survey.results[0].tls_files.files | default(none)}) }}
  become: true
