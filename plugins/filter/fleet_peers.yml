---
DOCUMENTATION:
  name: fleet_peers
  short_description: List the TLS ports that linked nodes dial
  description: Internal to the collection's roles. It may change in any release.
