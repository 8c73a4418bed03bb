---
valkey_topology_mode: sentinel
valkey_server_settings: {maxmemory: 100mb, appendonly: true}
valkey_acl_users:
  - name: app
    rules: "+@read +@write -@dangerous +ping ~app:* &app:*"
    generate_password: true
    sentinel_discovery: true
  - {name: metrics, profile: exporter, generate_password: true}
