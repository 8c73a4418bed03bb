---
# The released code sets the fleet up, from the test. The rest is in .config/molecule/config.yml.
scenario:
  name: released
  test_sequence: [destroy, create, verify, destroy]
