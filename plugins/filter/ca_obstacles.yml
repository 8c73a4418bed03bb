---
DOCUMENTATION:
  name: ca_obstacles
  short_description: Say why a step of a CA rotation is not proved
  description: Internal to the collection's roles. It may change in any release.
