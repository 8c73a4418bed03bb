---
# Plain replication on IPv6 only, between two instances on one machine and one, known by name, on another with
# Debian 12. Passwords come from inventory.
all:
  vars:
    machine_count: 2
    machine_options: [--ipv6, --debian-12, node2]
valkey:
  hosts:
    first:
      ansible_host: "{{ hostvars.node1.ansible_host }}"
      valkey_server_instance: first
      valkey_tls_port: 7001
    second:
      ansible_host: "{{ hostvars.node1.ansible_host }}"
      valkey_server_instance: second
      valkey_tls_port: 7002
    node2:
      valkey_server_address: node2.test
      valkey_tls_sans: ["{{ ansible_host }}"]
  vars:
    valkey_fleet_store: "{{ hostvars.node1.inventory_dir }}/.valkey/valkey"
    valkey_server_settings: {repl-diskless-sync-delay: 0, save: ""}
    valkey_topology_mode: replication
    valkey_acl_watch_seconds: 1
    valkey_acl_replication_passwords: ["canary first 'replication' #$ é"]
    valkey_acl_users:
      - name: app
        rules: "+@read +@write -@dangerous +wait ~app:*"
        passwords: ["canary \"app\" 'x' #$\\ é\n"]
