---
valkey_topology_mode: sentinel
valkey_server_settings: {maxmemory: 100mb, appendonly: true}
valkey_acl_users:
  - name: app
    rules: "+@read +@write +@pubsub -@dangerous ~app:* &app:*"
    client: true
    generate_password: true
  - {name: jobs, profile: celery, client: true, generate_password: true}
  - {name: metrics, profile: exporter, generate_password: true}
