---
- name: Set the server's directives
  keyfleet.valkey.valkey_config:
    path: "{{ __valkey_fleet_instance.config_file }}"
    settings: "{{ __valkey_fleet_instance.settings | combine(__valkey_overrides | default({})) }}"
    executable: "{{ __valkey_declared.bin_dir }}/valkey-server"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
