---
DOCUMENTATION:
  name: upstream_peers
  short_description: List the primary outside the fleet
  description: Internal to the collection's roles. It may change in any release.
