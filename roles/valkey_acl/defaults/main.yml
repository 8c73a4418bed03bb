---
valkey_acl_users: []
# __valkey_unset is never defined. It shows that a value is a mere default, which may not cut clients off.
valkey_acl_default_user: "{{ __valkey_unset | default('locked') }}"
valkey_acl_default_passwords: []
valkey_acl_purge: false
valkey_acl_allow_cutover: false
