---
DOCUMENTATION:
  name: judge_rotation
  short_description: Refuse or plan a step of a password rotation
  description: Internal to the collection's roles. It may change in any release.
