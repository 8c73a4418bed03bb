---
galaxy_info:
  author: The keyfleet.valkey maintainers
  description: Restrict who reaches the cluster bus and the client ports
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [trixie]
dependencies: []
