---
DOCUMENTATION:
  name: judge_inputs
  short_description: Find the reasons to refuse the fleet's variables
  description: Internal to the collection's roles. It may change in any release.
