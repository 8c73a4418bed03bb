---
valkey_topology_mode: cluster
valkey_server_settings: {maxmemory: 100mb, appendonly: true}
valkey_acl_users:
  - name: app
    # Cluster clients also ask for the slot map and the command table.
    rules: "+@read +@write -@dangerous +ping +cluster|slots +cluster|shards +command +readonly +asking ~app:* &app:*"
    generate_password: true
    can: ["SET app:1 x"]
    cannot: ["GET other:1", FLUSHALL]
