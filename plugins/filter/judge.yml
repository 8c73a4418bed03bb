---
DOCUMENTATION:
  name: judge
  short_description: Refuse a run, or plan it by host
  description: Internal to the collection's roles. It may change in any release.
