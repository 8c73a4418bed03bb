---
DOCUMENTATION:
  name: audit_visit
  short_description: Give the options with which an instance is audited
  description: Internal to the collection's roles. It may change in any release.
