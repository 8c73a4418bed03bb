---
DOCUMENTATION:
  name: config_options
  short_description: Give the options for an instance's TLS directives
  description: Internal to the collection's roles. It may change in any release.
