---
__valkey_server_suffix: "{{ '' if valkey_server_instance in [none, ''] else '-' ~ valkey_server_instance }}"
__valkey_server_preset: /run/systemd/system-preset/00-keyfleet.preset

# All that differs between platforms. `os` is matched against ID and ID_LIKE in /etc/os-release.
__valkey_server_platforms:
  debian:
    os: [debian, ubuntu]
    manager: apt
    packages:
      server: valkey-server
      sentinel: valkey-sentinel
      client_library: python3-redis
      cryptography: python3-cryptography
    services: {server: valkey-server, sentinel: valkey-sentinel}
  redhat:
    os: [rhel, fedora, centos]
    manager: dnf
    packages:
      server: valkey
      sentinel: valkey
      client_library: python3-redis
      cryptography: python3-cryptography
    services: {server: valkey, sentinel: valkey-sentinel}
