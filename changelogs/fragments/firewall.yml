---
minor_changes:
  - >-
    The new role ``valkey_firewall``, which is part of ``site``, admits only the fleet's members to the cluster bus, and
    ``valkey_firewall_clients`` to the other ports. It uses an nftables table of its own, and is off unless
    ``valkey_firewall_enabled`` is set.
  - >-
    ``audit`` has the new warning ``bus-unrestricted``, for a cluster bus that no firewall on its host is seen to
    restrict. An audit with ``valkey_audit_fail_on=warning`` now fails on such a cluster.
