---
valkey_acl_users: []
# __valkey_unset is never defined. It marks the defaults that must never cut off the clients of a running server.
valkey_acl_default_user: "{{ __valkey_unset | default('locked') }}"
valkey_acl_default_passwords: []
valkey_acl_purge: false
valkey_acl_allow_cutover: false
valkey_acl_min_password_length: 12
valkey_acl_watch_seconds: 10
valkey_acl_max_password_days:
valkey_acl_replication_passwords: []
valkey_acl_sentinel_passwords: []
