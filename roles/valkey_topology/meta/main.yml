---
galaxy_info:
  author: The keyfleet.valkey maintainers
  description: Link the nodes by replication, Sentinel or cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
  platforms:
    - name: Debian
      versions: [trixie]
dependencies: []
