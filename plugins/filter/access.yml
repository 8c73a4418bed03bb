---
DOCUMENTATION:
  name: access
  short_description: Resolve an instance's users and passwords
  description: Internal to the collection's roles. It may change in any release.
