---
# __valkey_unset is never defined. It tells this default from a firewall that was turned off on purpose.
valkey_firewall_enabled: "{{ __valkey_unset | default(false) }}"
valkey_firewall_clients:
valkey_firewall_peers: []
valkey_firewall_disconnect: false
