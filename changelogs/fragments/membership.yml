---
minor_changes:
  - The playbook ``switchover`` moves every primary off the hosts in ``valkey_member``, and loses no acknowledged write.
  - The playbook ``remove_node`` takes hosts out of a fleet for good, alive or dead. ``site`` brings one back only with
    ``valkey_fleet_readmit``.
  - audit - the finding ``member-stale`` names what Sentinels or a cluster still list although it has left the fleet.
    It takes the place of ``link-down`` for those.
  - restart - under Sentinel, a primary on Valkey 9 is replaced by a coordinated failover.
  - valkey_replica - the option ``repoint`` moves a replica to another primary.
  - valkey_sentinel - the option ``coordinated`` asks for a coordinated failover.
