---
DOCUMENTATION:
  name: rehearsal
  short_description: List the tasks that a survey runs in check mode
  description: Internal to the collection's roles. It may change in any release.
