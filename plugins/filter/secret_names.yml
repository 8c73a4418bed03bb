---
DOCUMENTATION:
  name: secret_names
  short_description: List the users whose passwords the store generates
  description: Internal to the collection's roles. It may change in any release.
