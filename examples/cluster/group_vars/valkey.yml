---
valkey_topology_mode: cluster
valkey_server_settings: {maxmemory: 100mb, appendonly: true}
valkey_acl_users:
  - name: app
    rules:
      - "+@read +@write +@pubsub +@connection +@transaction -@dangerous +info +role ~app:* &app:*"
      # Cluster clients also ask for the nodes and their slots.
      - "+cluster|slots +cluster|shards +cluster|nodes +cluster|info"
    generate_password: true
    can: ["SET app:1 x"]
    cannot: ["GET other:1", FLUSHALL]
