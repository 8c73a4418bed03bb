---
# Name your hosts here. Each needs SSH, sudo, Python 3.9 or later, and systemd.
valkey:
  hosts:
    node[1:3]:
