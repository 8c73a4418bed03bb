---
valkey_topology_mode: cluster
valkey_server_settings: {maxmemory: 100mb, appendonly: true}
valkey_firewall_enabled: true
valkey_tls_revocable_clients: true
valkey_acl_users:
  - name: app
    rules: "+@read +@write +@pubsub -@dangerous ~app:* &app:*"
    client: true
    generate_password: true
    can: ["SET app:1 x"]
    cannot: ["GET other:1", FLUSHALL]
