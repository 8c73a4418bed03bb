---
DOCUMENTATION:
  name: tls_directives
  short_description: Render the TLS directives of an instance
  description: Internal to the collection's roles. It may change in any release.
