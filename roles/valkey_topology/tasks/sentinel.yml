---
- name: Set up the running Sentinel
  module_defaults:
    keyfleet.valkey.valkey_sentinel: "{{ __valkey_declared | keyfleet.valkey.sentinel_options(__valkey_fleet_access) }}"
  keyfleet.valkey.valkey_sentinel:
    primary_host: "{{ __valkey_monitor.host | default(omit) }}"
    primary_port: "{{ __valkey_monitor.port | default(omit) }}"
    quorum: "{{ __valkey_declared.topology.quorum if __valkey_monitor is defined else omit }}"
  become: true
