---
- name: Hand over to the next primary
  keyfleet.valkey.valkey_replica:
    path: "{{ __valkey_from.instances.server.config_file }}"
    primary_host: "{{ __valkey_to.address }}"
    primary_port: "{{ __valkey_to.instances.server.link_port }}"
    step_down: true
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_from.instances.server.login }}"
  delegate_to: "{{ __valkey_from.name }}"

- name: Store its new role
  keyfleet.valkey.valkey_replica:
    path: "{{ __valkey_to.instances.server.config_file }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_to.instances.server.login }}"
  delegate_to: "{{ __valkey_to.name }}"
