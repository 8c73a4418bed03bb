---
__valkey_server_suffix: "{{ '' if valkey_server_instance in [none, ''] else '-' ~ valkey_server_instance }}"
