---
DOCUMENTATION:
  name: primary_login
  short_description: Give the login with which a server follows a primary
  description: Internal to the collection's roles. It may change in any release.
