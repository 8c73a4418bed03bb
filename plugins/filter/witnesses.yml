---
DOCUMENTATION:
  name: witnesses
  short_description: List the connections or failed logins that the hosts saw
  description: Internal to the collection's roles. It may change in any release.
