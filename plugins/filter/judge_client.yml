---
DOCUMENTATION:
  name: judge_client
  short_description: Refuse a client certificate, or plan it
  description: Internal to the collection's roles. It may change in any release.
