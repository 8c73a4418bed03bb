---
# Three machines with Debian 12. The tests put them in the group, and declare what docs/from-redis.md says.
all:
  vars:
    machine_count: 3
    machine_options: [--debian-12, node1, node2, node3]
valkey:
  vars:
    valkey_acl_watch_seconds: 1
    vault_default_password: canary-shared-by-all
