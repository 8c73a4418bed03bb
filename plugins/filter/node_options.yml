---
DOCUMENTATION:
  name: node_options
  short_description: Give the options of valkey_node
  description: Internal to the collection's roles. It may change in any release.
