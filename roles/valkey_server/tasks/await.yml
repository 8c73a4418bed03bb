---
- name: Wait until it serves
  keyfleet.valkey.valkey_info:
    path: "{{ __valkey_fleet_instance.config_file }}"
    service: "{{ __valkey_fleet_instance.services }}"
    settings: []
    users: []
    wait:
      seconds: "{{ __valkey_declared.fleet.timeout }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
