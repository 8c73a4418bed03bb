---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# They are not under `main`, since Ansible's check of that entry point prints values, passwords too, when it fails.
# After a change, run `make docs`.
argument_specs:
  variables:
    short_description: Link the nodes by replication, Sentinel or cluster
    description: Link the nodes by replication, Sentinel or cluster.
    options:
      valkey_topology_mode:
        type: str
        default: standalone
        description: One of C(standalone), C(replication), C(sentinel) and C(cluster). A variable that the mode has
          no use for is refused.
      valkey_topology_primary:
        type: str
        description: For C(replication) and C(sentinel), the inventory host that is the first primary. It is used
          only when replication is first set up, so C(site) never undoes a failover.
      valkey_topology_upstream:
        type: raw
        default: {}
        description: A primary outside the fleet that every host replicates, as a mapping of C(host), C(port) (6379),
          C(user) and C(password). It implies the mode C(replication).
      valkey_topology_shards:
        type: raw
        description:
          - For C(cluster), the number of shards (3 to 1000). A new cluster is formed with it. On one that has fewer,
            C(site) keeps new hosts ready, and the playbook C(rebalance) moves the slots.
          - "Default: as many as the cluster has; for a new one, as many as the hosts allow"
      valkey_topology_replicas_per_shard:
        type: int
        default: 1
        description: For C(cluster), the number of replicas of each primary (0 to 100).
      valkey_topology_zone:
        type: str
        description: For C(cluster), this host's failure domain. Replicas are placed away from their primary's zone,
          or without zones from its machine.
      valkey_topology_bus_port:
        type: raw
        description:
          - For C(cluster), the port of the cluster bus.
          - "Default: C(valkey_tls_port) plus 10000"
      valkey_topology_sentinels:
        type: raw
        default: []
        description: For C(sentinel), a list of the fleet's hosts, or groups of them, that run a Sentinel. If it is
          empty, all do.
      valkey_topology_sentinel_only:
        type: bool
        default: false
        description: For C(sentinel), whether this host is a witness, which runs a Sentinel and no data server. Set it
          in the inventory, for a host or a group.
      valkey_topology_sentinel_name:
        type: str
        description:
          - For C(sentinel), the name that clients ask the Sentinels for. Letters, digits, C(.), C(_) and C(-).
          - "Default: C(valkey_fleet_name)"
      valkey_topology_sentinel_port:
        type: int
        default: 26379
        description: For C(sentinel), the Sentinel's TLS port.
      valkey_topology_sentinel_config_file:
        type: str
        description:
          - The Sentinel's configuration file.
          - "Default: C(sentinel[-<instance>].conf), beside the data server's"
      valkey_topology_sentinel_service:
        type: str
        description:
          - The Sentinel's systemd service. If it does not exist, the role writes it. It cannot be changed later.
          - "Default: the package's, or C(valkey-sentinel@<instance>)"
      valkey_topology_sentinel_quorum:
        type: raw
        description:
          - For C(sentinel), how many Sentinels must agree that the primary is down.
          - "Default: a majority"
      valkey_topology_sentinel_settings:
        type: raw
        default: {}
        description: For C(sentinel), a mapping that may change C(down-after-milliseconds) (10000),
          C(failover-timeout) (60000) and C(parallel-syncs) (1).
