---
# Each file of tests puts its own machines in the group: node1; node2 to node4; node5 to node10; the rest.
all:
  vars:
    machine_count: 15
valkey:
  vars:
    valkey_acl_watch_seconds: 1
    vault_default_password: canary-shared-by-all
