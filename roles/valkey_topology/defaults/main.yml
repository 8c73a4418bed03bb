---
valkey_topology_mode: standalone
valkey_topology_primary:
valkey_topology_upstream: {}
# __valkey_unset is never defined. It marks the defaults that are no mistake in a mode that does not use them.
valkey_topology_shards:
valkey_topology_replicas_per_shard: "{{ __valkey_unset | default(1) }}"
valkey_topology_zone:
valkey_topology_bus_port:
valkey_topology_sentinels: []
valkey_topology_sentinel_only: false
valkey_topology_sentinel_name: "{{ __valkey_unset | default(valkey_fleet_name) }}"
valkey_topology_sentinel_port: "{{ __valkey_unset | default(26379) }}"
valkey_topology_sentinel_config_file:
valkey_topology_sentinel_service:
valkey_topology_sentinel_quorum:
valkey_topology_sentinel_settings: {}
