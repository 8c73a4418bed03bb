---
# A cluster that site builds: three shards with a replica each.
valkey:
  vars:
    valkey_fleet_timeout: 30
    valkey_server_settings: {appendonly: true, repl-diskless-sync-delay: 0, cluster-node-timeout: 4000}
    valkey_topology_mode: cluster
    valkey_acl_watch_seconds: 1
    valkey_acl_users:
      - name: app
        rules: "+@read +@write -@dangerous +wait ~app:*"
        client: true
        generate_password: true
