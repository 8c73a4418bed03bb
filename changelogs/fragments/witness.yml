---
minor_changes:
  - valkey_topology - ``valkey_topology_sentinel_only`` makes a host a witness, which runs a Sentinel and no data server.
    Two data servers and a witness can fail over, and so can data servers beside three hosts for the Sentinels.
  - valkey_transport - with the file of a stopped Sentinel as ``path``, the stages ``added`` and ``switched`` move its links.
bugfixes:
  - restart - with one of three Sentinels in ``valkey_fleet_absent``, it restarts the data servers and leaves the
    Sentinels running, where it refused to restart anything.
  - valkey_tls - applied alone to a new Sentinel set, the role no longer fails on the Sentinels that are still to be started.
  - site - a ``valkey_topology_primary`` that is in ``valkey_fleet_absent`` is no longer said to be outside the fleet.
