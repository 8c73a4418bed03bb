---
security_fixes:
  - >-
    A run that was under way could bring back a password that ``revoke`` had just revoked. ``revoke`` now also records it
    on each node, in the new file ``/etc/keyfleet/<instance>/<kind>/revoked.json``. Earlier revocations are only in the
    store. Run ``revoke`` again for users that are still revoked, but not for one that has a new password.
  - >-
    ``issue_client`` refuses a revoked certificate user, who could keep renewing.
  - >-
    An adopted Sentinel whose service had no ``UMask=`` rewrote its file, with its passwords, readable by every account.
    The next ``site`` restarts such Sentinels, one at a time and without asking. For a data server it reports a pending
    restart.
minor_changes:
  - >-
    Each service gets the drop-in ``keyfleet-startup.conf``, which turns off systemd's start and stop timeouts. The next
    ``site`` writes it and reports a change, but restarts nothing for it.
  - >-
    ``revoke`` with ``valkey_step=abort`` now contacts the nodes, and fails if it misses one that is not in
    ``valkey_fleet_absent``. The user stays off on a node until the step reaches it.
  - >-
    ``audit`` has the new errors ``revoked-login-works``, ``server-busy`` and ``writes-refused``, and the new warnings
    ``server-loading``, ``clients-near-limit`` and ``primaries-uneven``. An audit that passed before may now fail.
  - >-
    ``site`` warns of a server that is loading, refuses writes or is near ``maxclients``, and of a cluster whose primaries
    are uneven.
  - At ``maxclients``, the modules and ``keyfleet-cli`` keep trying for a connection that is freed.
  - >-
    First contact lists the obstacles to adoption together, and knows more of them, such as ``tls-ca-cert-dir``, forwarded
    ports and a client in ``ExecStartPost``. See "Obstacles" in ``docs/adopting.md``.
  - >-
    valkey_acl_user - add ``only_passwords``, ``revocations_file``, ``revoke`` and ``reinstate``, and return
    ``changed_rules``.
  - valkey_audit_info - return ``conditions``, and the ``state`` ``busy``.
  - valkey_cluster - add ``forget``.
  - valkey_config - add ``wait_timeout``, for a change of ``appendonly``.
  - valkey_info - return ``busy``, ``conditions``, ``server.loading`` and ``file.data_dir``.
  - valkey_node - add ``only_passwords``, and return ``changed_rules``.
  - valkey_service - add ``restart``.
bugfixes:
  - >-
    After a failover on Valkey 9.1, ``restart`` could wait in vain for Sentinels that were healthy.
  - >-
    A change of ``appendonly`` is stored only once the server has written its append-only file, or a snapshot on the way
    back. Before, a crash or a full disk could leave the next start empty. ``site`` waits up to ``valkey_fleet_timeout``
    for that.
  - >-
    A stopped server's data is found when ``dir`` is relative, or the change is refused. Before, ``appendonly`` could be
    turned on over its snapshot. ``dir`` and ``dbfilename`` are never changed live.
  - systemd no longer kills a server whose load or final save outlasts its timeouts.
  - >-
    ``restart``, and a ``site`` that restarts servers, end by spreading a cluster's primaries. An interrupted restart
    could leave most of them on one machine.
  - >-
    Every password that goes from beside another has a trial, also when some nodes never had it. So ``site`` needs a
    whole run to take it away, even from one host that missed the removal.
  - >-
    ``rotate_password`` and ``revoke`` leave a user's rules as they are, and ``rotate_ca`` leaves unrelated directives.
    The rotations report what else differs from the inventory.
  - >-
    A second service for a server's configuration file is refused. It failed for ever beside the first one, and removed
    the management socket.
  - >-
    ``site`` refuses a ``valkey_server_user`` or ``valkey_server_group`` that the running server does not have, and a
    declared ``appendonly`` or ``save`` that the service's command line overrules.
  - A data directory that holds other files than Valkey's is no longer handed over to the server's account.
  - A server that is busy with a script is reported as such, not as a login that lacks rights. A renamed command is named.
  - >-
    ``site`` has a cluster forget the old id of a rebuilt host, instead of waiting out its timeout. It names a failed node
    that is no host of the fleet, and restarts nothing until that is forgotten.
  - A failed installation no longer leaves its systemd preset behind.
  - >-
    First contact describes a server with only a unix socket, a large CA bundle and a Sentinel's own service correctly,
    and names a ``requirepass`` in an included file at once. The summary names the CA that the nodes are under.
  - A removed ``requirepass`` goes from the running server too, so it no longer returns as drift after a failover.
  - Obsolete directives that Valkey ignores, such as ``list-max-ziplist-entries``, give a warning instead of a refusal.
  - First contact uses the given first login on a server whose ``default`` is open but may not manage it.
  - >-
    ``audit`` no longer advises taking the replication user's rights away when the servers that use it are stopped or busy.
  - A server that could not save, and so refused to stop, is reported by ``site``, and stopped by the next ``restart``.
