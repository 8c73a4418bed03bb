---
# Three shards of Valkey 9.1 in two zones, which know each other by DNS names, behind the firewall.
# node7 is added by a test.
all:
  vars:
    machine_count: 7
valkey:
  hosts:
    node[1:3]: {valkey_topology_zone: east}
    node[4:6]: {valkey_topology_zone: west}
  vars:
    valkey_server_address: "{{ inventory_hostname }}.test"
    valkey_tls_sans: ["{{ ansible_host }}"]
    valkey_server_install: false
    valkey_server_bin_dir: /opt/valkey/bin
    valkey_server_settings: {cluster-node-timeout: 4000, repl-diskless-sync-delay: 0}
    valkey_topology_mode: cluster
    valkey_topology_bus_port: 17379
    valkey_firewall_enabled: true
    valkey_acl_watch_seconds: 1
    valkey_acl_users:
      - name: app
        rules: "+@read +@write -@dangerous +ping +wait +command +readonly +asking +cluster|slots ~app:*"
        generate_password: true
      - {name: guest, profile: probe, passwords: [canary-guest-password]}
