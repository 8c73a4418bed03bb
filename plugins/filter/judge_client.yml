---
DOCUMENTATION:
  name: judge_client
  short_description: Find the reasons not to issue a client certificate
  description: Internal to the collection's roles. It may change in any release.
