---
DOCUMENTATION:
  name: judge_trust
  short_description: Judge the handshakes between peers
  description: Internal to the collection's roles. It may change in any release.
