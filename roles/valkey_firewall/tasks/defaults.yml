---
# Empty on purpose: valkey_fleet imports this entry point to see the role's defaults.
[]
