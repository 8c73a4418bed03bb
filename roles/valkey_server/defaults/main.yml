---
valkey_server_install: true
valkey_server_instance:
valkey_server_address: "{{ ansible_host | default(inventory_hostname) }}"
valkey_server_bind: ["*", "-::*"]
valkey_server_settings: {}
valkey_server_extra_settings: {}
valkey_server_allow_restart: false
valkey_server_allow_data_loss: false
valkey_server_bin_dir: /usr/bin
valkey_server_config_file: /etc/valkey/valkey{{ __valkey_server_suffix }}.conf
valkey_server_acl_file: /etc/valkey/users{{ __valkey_server_suffix }}.acl
valkey_server_data_dir: /var/lib/valkey{{ __valkey_server_suffix and '/server' ~ __valkey_server_suffix }}
valkey_server_log_file: /var/log/valkey/valkey-server{{ __valkey_server_suffix }}.log
valkey_server_unix_socket: /run/valkey{{ __valkey_server_suffix }}/valkey.sock
valkey_server_service:
valkey_server_user: valkey
valkey_server_group: valkey
