---
DOCUMENTATION:
  name: sentinel_options
  short_description: Give the options of valkey_sentinel
  description: Internal to the collection's roles. It may change in any release.
