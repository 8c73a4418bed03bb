---
valkey_acl_users: []
# __valkey_unset is never defined. It shows that a value is a mere default, which may not cut clients off.
valkey_acl_default_user: "{{ __valkey_unset | default('locked') }}"
valkey_acl_default_passwords: []
valkey_acl_purge: false
valkey_acl_allow_cutover: false
valkey_acl_min_password_length: 12
valkey_acl_watch_seconds: 10
valkey_acl_replication_passwords: []
valkey_acl_sentinel_passwords: []
