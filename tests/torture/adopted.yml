---
# The fleet that is set up by hand. First contact prints the rest of its variables.
valkey:
  vars:
    valkey_fleet_timeout: 30
    valkey_acl_watch_seconds: 1
    vault_default_password: canary-shared-by-all
