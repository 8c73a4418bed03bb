---
- name: Write the stopped Sentinel's directives
  keyfleet.valkey.valkey_sentinel:
    path: "{{ __valkey_owner.instances.sentinel.config_file }}"
    name: "{{ __valkey_owner.topology.sentinel_name }}"
    settings: "{{ __valkey_owner.instances.sentinel.settings }}"
    content: >-
      {{ lookup('ansible.builtin.template', __valkey_tls_template, template_vars={
           'host': __valkey_owner, 'kind': 'sentinel', 'files': __valkey_plan.hosts[__valkey_owner.name].tls.paths}) }}
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_owner.instances.sentinel.login }}"
  become: true
