---
DOCUMENTATION:
  name: audit
  short_description: Judge a fleet, and render the reports
  description: Internal to the collection's roles. It may change in any release.
