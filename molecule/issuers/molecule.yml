---
# Everything is in .config/molecule/config.yml.
scenario:
  name: issuers
