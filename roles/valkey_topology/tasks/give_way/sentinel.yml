---
- name: Wait until Sentinel can fail over
  keyfleet.valkey.valkey_info:
    path: "{{ __valkey_topology_watcher.instances.sentinel.config_file }}"
    service: "{{ __valkey_topology_watcher.instances.sentinel.services }}"
    wait: "{{ __valkey_turn.watcher_gate | combine({'seconds': __valkey_declared.fleet.timeout}) }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_topology_watcher.instances.sentinel.login }}"
  delegate_to: "{{ __valkey_turn.watcher }}"

# Sentinel alone would lose the writes that arrive during its failover. The pause ends by itself if the run stops.
- name: Hold writes back until the replicas have them all
  keyfleet.valkey.valkey_replica:
    path: "{{ __valkey_target.config_file }}"
    pause_writes: 60
    wait_timeout: 5

- name: Have Sentinel promote a replica
  keyfleet.valkey.valkey_sentinel:
    path: "{{ __valkey_topology_watcher.instances.sentinel.config_file }}"
    name: "{{ __valkey_host.topology.sentinel_name }}"
    fail_over_from:
      host: "{{ __valkey_host.address }}"
      port: "{{ __valkey_target.link_port }}"
    wait_timeout: 30
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_topology_watcher.instances.sentinel.login }}"
  delegate_to: "{{ __valkey_turn.watcher }}"
  register: __valkey_failover

- name: Follow the new primary
  keyfleet.valkey.valkey_replica:
    path: "{{ __valkey_target.config_file }}"
    primary_host: "{{ __valkey_failover.primary.host }}"
    primary_port: "{{ __valkey_failover.primary.port }}"
    follow: true
    wait_timeout: "{{ __valkey_declared.fleet.timeout }}"
