---
# Two servers and a witness of Debian's Valkey 8.1, and two hosts with a Celery worker and nothing else of Valkey's.
all:
  vars:
    machine_count: 5
workers:
  hosts:
    node[4:5]:
valkey:
  hosts:
    node[1:2]:
    node3: {valkey_topology_sentinel_only: true}
  vars:
    valkey_server_settings: {repl-diskless-sync-delay: 0}
    valkey_topology_mode: sentinel
    valkey_topology_sentinel_settings: {down-after-milliseconds: 3000, failover-timeout: 15000}
    valkey_tls_revocable_clients: true
    valkey_acl_watch_seconds: 2
