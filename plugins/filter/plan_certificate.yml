---
DOCUMENTATION:
  name: plan_certificate
  short_description: Say how a node gets its certificate
  description: Internal to the collection's roles. It may change in any release.
