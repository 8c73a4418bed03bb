---
DOCUMENTATION:
  name: files_in_use
  short_description: List the TLS files that a host's instances still name
  description: Internal to the collection's roles. It may change in any release.
