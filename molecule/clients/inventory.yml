---
# A Sentinel set of Debian's Valkey 8.1, and two hosts with a Celery worker that have nothing else of Valkey's.
all:
  vars:
    machine_count: 5
workers:
  hosts:
    node[4:5]:
valkey:
  hosts:
    node[1:3]:
  vars:
    valkey_server_settings: {repl-diskless-sync-delay: 0}
    valkey_topology_mode: sentinel
    valkey_topology_sentinel_settings: {down-after-milliseconds: 3000, failover-timeout: 15000}
    valkey_tls_revocable_clients: true
    valkey_acl_watch_seconds: 2
