minor_changes:
  - rebalance - a new playbook that brings a cluster to ``valkey_topology_shards`` with even slots, spreads its primaries
    and replicas over machines and zones, and finishes slots that were left open.
  - valkey_topology - ``valkey_topology_shards`` sets the number of shards of a new cluster. On one that has fewer, new
    hosts are kept ready for ``rebalance``.
  - valkey_cluster, valkey_info - the view of the cluster has the node's ``open_slots`` and ``unmigratable_modules``,
    and ``server`` has its ``memory``.
