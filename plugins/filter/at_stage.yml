---
DOCUMENTATION:
  name: at_stage
  short_description: Put an instance at a stage of enable_tls
  description: Internal to the collection's roles. It may change in any release.
