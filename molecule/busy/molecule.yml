---
# Each file of tests sets up its own fleet, so there is nothing to converge. The rest is in .config/molecule/config.yml.
scenario:
  name: busy
  test_sequence: [destroy, create, verify, destroy]
