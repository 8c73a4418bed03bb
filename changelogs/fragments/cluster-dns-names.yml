---
bugfixes:
  - In a cluster whose addresses are DNS names, a restart, upgrade or switchover no longer stops with "no replica in
    this run can take over" when the replica has only just restarted.
  - In such a cluster, ``site`` no longer stops with "cannot reach" and "IP address mismatch" when a member has only
    just restarted or joined.
