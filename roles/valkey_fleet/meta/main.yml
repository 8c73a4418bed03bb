---
galaxy_info:
  author: The keyfleet.valkey maintainers
  description: Validate the variables, inspect the nodes, plan the run and keep the fleet's store
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [trixie]
dependencies: []
