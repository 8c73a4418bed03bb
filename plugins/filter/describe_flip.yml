---
DOCUMENTATION:
  name: describe_flip
  short_description: Say how closely a cluster's nodes switched to TLS
  description: Internal to the collection's roles. It may change in any release.
