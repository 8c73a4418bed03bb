---
collections:
  # Put the address of your clone here, and pin a tag or a commit.
  - name: https://example.invalid/keyfleet/valkey.git
    type: git
    version: main
