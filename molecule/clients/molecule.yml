---
# The clients code sets the fleet up, from the test. The rest is in .config/molecule/config.yml.
scenario:
  name: clients
  test_sequence: [destroy, create, verify, destroy]
