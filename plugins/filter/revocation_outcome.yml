---
DOCUMENTATION:
  name: revocation_outcome
  short_description: Report what a revocation achieved
  description: Internal to the collection's roles. It may change in any release.
