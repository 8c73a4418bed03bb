---
valkey_topology_mode: sentinel
valkey_server_settings: {maxmemory: 100mb, appendonly: true}
valkey_acl_users:
  - name: app
    rules: "+@read +@write +@pubsub +@connection +@transaction -@dangerous +info +role ~app:* &app:*"
    generate_password: true
    sentinel_discovery: true
  - {name: metrics, profile: exporter, generate_password: true}
