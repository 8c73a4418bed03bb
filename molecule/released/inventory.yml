---
# A Sentinel set of Debian's Valkey 8.1, in variables that the release knows.
all:
  vars:
    machine_count: 3
valkey:
  hosts:
    node[1:3]:
  vars:
    valkey_server_settings: {repl-diskless-sync-delay: 0, appendonly: true}
    valkey_topology_mode: sentinel
    valkey_acl_watch_seconds: 1
    valkey_acl_users:
      - name: app
        rules: "+@read +@write -@dangerous +ping +wait ~app:*"
        generate_password: true
        sentinel_discovery: true
      - {name: guest, profile: probe, passwords: [canary-guest-password]}
