---
- name: Start and enable the service
  keyfleet.valkey.valkey_service:
    service: "{{ __valkey_fleet_instance.services }}"
    path: "{{ __valkey_fleet_instance.config_file }}"
    wait_timeout: "{{ __valkey_declared.fleet.timeout }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
