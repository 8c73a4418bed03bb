---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# They are not under `main`, since Ansible's check of that entry point prints values, passwords too, when it fails.
# After a change, run `make docs`.
argument_specs:
  variables:
    short_description: Validate the variables, inspect the nodes, plan the run and keep the fleet's store
    description: Validate the variables, inspect the nodes, plan the run and keep the fleet's store.
    options:
      valkey_fleet_name:
        type: str
        default: valkey
        description: The inventory group that is this host's whole fleet. A play that mixes fleets is refused.
      valkey_fleet_store:
        type: str
        description:
          - The directory that holds the CA and generated passwords. A relative path starts at the inventory's
            directory, or on another store host at the home directory.
          - "Default: C(.valkey/<fleet name>)"
      valkey_fleet_store_host:
        type: str
        description:
          - The inventory host that keeps the store.
          - "Default: the controller"
      valkey_fleet_store_become:
        type: bool
        default: false
        description: Use C(become) to read and write the store.
      valkey_fleet_passphrase:
        type: raw
        description: Encrypts the store's secrets, so that it can be committed. Without it, file modes protect them.
      valkey_fleet_ca_passphrase:
        type: raw
        description: Encrypts the CA's key, in place of C(valkey_fleet_passphrase).
      valkey_fleet_previous_passphrase:
        type: raw
        description: The old value of C(valkey_fleet_passphrase). What is still under it is encrypted with the new one.
      valkey_fleet_previous_ca_passphrase:
        type: raw
        description: The same for C(valkey_fleet_ca_passphrase).
      valkey_fleet_allow_decrypt:
        type: bool
        default: false
        description: Take a passphrase off the store if only its previous value is set.
      valkey_fleet_store_kdf:
        type: str
        description:
          - How a passphrase becomes a key, C(scrypt) or C(pbkdf2). A host in FIPS mode has only the second.
          - "Default: what the store uses; for a new one, C(scrypt) if its host has that"
      valkey_fleet_absent:
        type: raw
        default: []
        description: A list of the fleet's hosts that are known to be dead. They are not contacted or waited for.
      valkey_fleet_partial:
        type: bool
        default: false
        description: This inventory holds only part of the fleet. The run may install, renew, add and repair, but
          not create the store, form a topology or take a password away.
      valkey_fleet_timeout:
        type: int
        default: 300
        description: >-
          Seconds to wait for a server to start, load or save its data, synchronise or fail over (1 to 86400).
          After that the run fails, and the server carries on.
