---
DOCUMENTATION:
  name: hand_over
  short_description: Choose how a primary gives way before a restart
  description: Internal to the collection's roles. It may change in any release.
