---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# They are not under `main`, since Ansible's check of that entry point prints values, passwords too, when it fails.
# After a change, run `make docs`.
argument_specs:
  variables:
    short_description: Restrict who reaches the cluster bus and the client ports
    description: Restrict who reaches the cluster bus and the client ports.
    options:
      valkey_firewall_enabled:
        type: bool
        default: false
        description: Whether an nftables table of the collection's own admits only the fleet's members to the cluster
          bus. Turning it off removes that table.
      valkey_firewall_clients:
        type: raw
        description: A list of IP addresses and networks that may reach the data servers' and Sentinels' ports, beside
          the members. Unset, everybody may; with an empty list, only the members.
      valkey_firewall_peers:
        type: raw
        default: []
        description: A list of IP addresses and networks that count as members, on the cluster bus too. It is for
          members that connect from another address than their C(valkey_server_address), as behind NAT.
      valkey_firewall_disconnect:
        type: bool
        default: false
        description: Whether the firewall may cut off a connection that is open. Give it for one run, with C(-e).
