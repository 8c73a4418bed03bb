---
# A primary, two replicas and three Sentinels, all from Debian's Valkey 8.1, which know each other by DNS names.
# node4 and node5 are added by a test.
all:
  vars:
    machine_count: 5
valkey:
  hosts:
    node[1:2]:
    node3: {without_client_library: true}
  vars:
    valkey_server_address: "{{ inventory_hostname }}.test"
    valkey_tls_sans: ["{{ ansible_host }}"]
    valkey_server_settings: {repl-diskless-sync-delay: 0, dual-channel-replication-enabled: true}
    valkey_topology_mode: sentinel
    valkey_topology_primary: node2
    valkey_topology_sentinel_name: orders
    valkey_topology_sentinel_port: 26380
    valkey_topology_sentinel_settings: {failover-timeout: 15000}
    valkey_acl_watch_seconds: 1
    valkey_acl_users:
      - name: app
        rules: "+@read +@write -@dangerous +ping +wait +multi +exec ~app:*"
        generate_password: true
        sentinel_discovery: true
      - {name: metrics, profile: exporter, passwords: [canary-metrics-password]}
