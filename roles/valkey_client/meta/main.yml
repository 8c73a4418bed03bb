---
galaxy_info:
  author: The keyfleet.valkey maintainers
  description: Give applications their certificates, passwords and endpoints
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [trixie]
dependencies: []
