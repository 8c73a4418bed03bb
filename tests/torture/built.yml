---
# The fleet that site builds: a primary, two replicas and three Sentinels; or one host more, to remove.
valkey:
  vars:
    valkey_fleet_timeout: 30
    valkey_server_settings: {appendonly: true, repl-diskless-sync-delay: 0}
    valkey_topology_mode: sentinel
    valkey_topology_sentinel_name: orders
    valkey_topology_sentinel_port: 26380
    valkey_topology_sentinel_settings: {down-after-milliseconds: 5000, failover-timeout: 10000}
    valkey_acl_watch_seconds: 1
    valkey_acl_users:
      - name: app
        rules: "+@read +@write -@dangerous +ping +wait ~app:*"
        generate_password: true
        sentinel_discovery: true
