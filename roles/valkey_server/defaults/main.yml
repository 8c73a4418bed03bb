---
valkey_server_install: true
valkey_server_version:
valkey_server_instance:
valkey_server_address: "{{ ansible_host | default(inventory_hostname) }}"
# __valkey_unset is never defined. It marks the defaults that yield to what an adopted server already has.
valkey_server_bind: "{{ __valkey_unset | default(['*', '-::*']) }}"
valkey_server_settings: {}
valkey_server_extra_settings: {}
valkey_server_modules: []
valkey_server_adopt: false
valkey_server_login_user:
valkey_server_login_password:
valkey_server_allow_restart: false
valkey_server_allow_data_loss: false
valkey_server_bin_dir: /usr/bin
valkey_server_config_file: /etc/valkey/valkey{{ __valkey_server_suffix }}.conf
valkey_server_acl_file: "{{ __valkey_unset | default('/etc/valkey/users' ~ __valkey_server_suffix ~ '.acl') }}"
valkey_server_data_dir: "{{ __valkey_unset | default('/var/lib/valkey' ~ (__valkey_server_suffix and '/server' ~ __valkey_server_suffix)) }}"
valkey_server_log_file: "{{ __valkey_unset | default('/var/log/valkey/valkey-server' ~ __valkey_server_suffix ~ '.log') }}"
valkey_server_unix_socket: "{{ __valkey_unset | default('/run/valkey' ~ __valkey_server_suffix ~ '/valkey.sock') }}"
valkey_server_service:
valkey_server_user: valkey
valkey_server_group: valkey
