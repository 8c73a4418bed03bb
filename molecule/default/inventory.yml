---
# Standalone servers: Debian's Valkey 8.1 with the redis client, and Valkey 9.1 in unusual places with the valkey
# client. node3 is added by a test.
all:
  vars:
    machine_count: 3
valkey:
  hosts:
    node1:
    node2:
      valkey_server_install: false
      valkey_server_bin_dir: /opt/valkey/bin
      valkey_server_config_file: /srv/valkey/etc/main.conf
      valkey_server_acl_file: /srv/valkey/acl/users.acl
      valkey_server_data_dir: /srv/data
      valkey_server_log_file: /srv/valkey/log/main.log
      valkey_server_unix_socket: /run/cache/main.sock
      valkey_server_service: cache
      valkey_server_user: cache
      valkey_server_group: caches
      valkey_server_extra_settings: {maxmemory: 200mb}
  vars:
    ansible_become: true
    valkey_server_settings: {maxmemory: 100mb, appendonly: true}
    valkey_acl_watch_seconds: 1
    valkey_acl_users:
      - name: app
        rules: "+@read +@write +@transaction -@dangerous ~app:* &app:*"
        passwords: "{{ app_passwords | default(['canary-app-first']) }}"
        can: ["SET app:1 x"]
        cannot: ["GET other:1", FLUSHALL]
      - {name: billing, rules: "+@read ~billing:*", generate_password: true}
