---
DOCUMENTATION:
  name: acl_options
  short_description: Give the options of valkey_acl_user for an instance
  description: Internal to the collection's roles. It may change in any release.
