---
- name: Set up the running Sentinel
  keyfleet.valkey.valkey_sentinel:
    path: "{{ __valkey_declared.instances.sentinel.config_file }}"
    name: "{{ __valkey_declared.topology.sentinel_name }}"
    primary_host: "{{ __valkey_monitor.host | default(omit) }}"
    primary_port: "{{ __valkey_monitor.port | default(omit) }}"
    quorum: "{{ __valkey_declared.topology.quorum }}"
    options: "{{ __valkey_declared.topology.sentinel_settings }}"
    auth_user: keyfleet-sentinel
    auth_password: "{{ __valkey_fleet_access.links['keyfleet-sentinel'] }}"
    sentinel_user: keyfleet-sentinel
    sentinel_password: "{{ __valkey_fleet_access.links['keyfleet-sentinel'] }}"
    announce_host: "{{ __valkey_declared.address }}"
    announce_port: "{{ __valkey_declared.topology.sentinel_port }}"
    hostnames: true
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_declared.instances.sentinel.login }}"
  become: true
