---
# node1 is a standalone server with Debian's Valkey. node2 keeps the store.
all:
  vars:
    machine_count: 2
valkey:
  hosts:
    node1:
  vars:
    ansible_become: true
    valkey_acl_watch_seconds: 1
    valkey_acl_users:
      - {name: app, rules: "+@read +@write -@dangerous ~app:*", generate_password: true}
      - {name: billing, rules: "+@read ~billing:*", passwords: [canary-of-billing]}
