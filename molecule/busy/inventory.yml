---
# Each file of tests puts its own machines in the group: node1; node2; node3 to node5.
all:
  vars:
    machine_count: 5
valkey:
  vars:
    valkey_acl_watch_seconds: 1
