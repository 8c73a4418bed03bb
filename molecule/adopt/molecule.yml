---
# The tests set their fleets up by hand, so there is nothing to converge. The rest is in .config/molecule/config.yml.
scenario:
  name: adopt
  test_sequence: [destroy, create, verify, destroy]
