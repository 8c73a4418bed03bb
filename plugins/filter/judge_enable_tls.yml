---
DOCUMENTATION:
  name: judge_enable_tls
  short_description: Refuse a step of enable_tls, or list its actions
  description: Internal to the collection's roles. It may change in any release.
