---
DOCUMENTATION:
  name: switched_off
  short_description: Describe a user that a revocation switches off
  description: Internal to the collection's roles. It may change in any release.
