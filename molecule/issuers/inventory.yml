---
# A primary and a replica on Valkey 9.1, which pass through every issuer. node3 is a fleet of its own, in one test.
all:
  vars:
    machine_count: 3
valkey:
  hosts:
    node[1:2]:
  vars:
    valkey_server_install: false
    valkey_server_bin_dir: /opt/valkey/bin
    valkey_server_settings: {repl-diskless-sync-delay: 0}
    valkey_topology_mode: replication
    valkey_acl_users:
      - {name: app, rules: "+@read +@write -@dangerous +wait +acl|whoami ~app:*", passwords: [canary-app-password]}
      - {name: region, profile: replica, passwords: [canary-region-password]}
