---
DOCUMENTATION:
  name: visit_options
  short_description: Give the options of valkey_info for the survey of an instance
  description: Internal to the collection's roles. It may change in any release.
