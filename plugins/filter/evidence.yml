---
DOCUMENTATION:
  name: evidence
  short_description: List the passwords to prove, or the hashes to keep in a trial
  description: Internal to the collection's roles. It may change in any release.
