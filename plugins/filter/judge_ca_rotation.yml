---
DOCUMENTATION:
  name: judge_ca_rotation
  short_description: Refuse a step of a CA rotation, or list its actions
  description: Internal to the collection's roles. It may change in any release.
