---
valkey_fleet_name: valkey
valkey_fleet_store: .valkey/{{ valkey_fleet_name }}
valkey_fleet_store_host:
valkey_fleet_store_become: false
valkey_fleet_passphrase:
valkey_fleet_ca_passphrase:
valkey_fleet_previous_passphrase:
valkey_fleet_previous_ca_passphrase:
valkey_fleet_allow_decrypt: false
valkey_fleet_store_kdf:
valkey_fleet_absent: []
valkey_fleet_partial: false
valkey_fleet_timeout: 300
