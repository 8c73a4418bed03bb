---
DOCUMENTATION:
  name: sentinel_left_stopped
  short_description: Tell whether a run has left a host's Sentinel stopped
  description: Internal to the collection's roles. It may change in any release.
