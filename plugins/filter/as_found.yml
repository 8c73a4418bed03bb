---
DOCUMENTATION:
  name: as_found
  short_description: Fit an adopted host's declaration to its survey
  description: Internal to the collection's roles. It may change in any release.
