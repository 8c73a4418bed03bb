---
# The tests set Redis up by hand, so there is nothing to converge. The rest is in .config/molecule/config.yml.
scenario:
  name: redis
  test_sequence: [destroy, create, verify, destroy]
