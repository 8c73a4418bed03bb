---
# Nothing converges: each test launches its own jobs. The rest is in .config/molecule/config.yml.
scenario:
  name: awx
  test_sequence: [destroy, create, verify, destroy]
