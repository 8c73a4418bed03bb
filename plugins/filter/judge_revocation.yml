---
DOCUMENTATION:
  name: judge_revocation
  short_description: Refuse or plan a revocation
  description: Internal to the collection's roles. It may change in any release.
