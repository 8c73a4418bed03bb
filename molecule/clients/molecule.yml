---
# The tests set the fleet up, once they have deployed the applications. The rest is in .config/molecule/config.yml.
scenario:
  name: clients
  test_sequence: [destroy, create, verify, destroy]
