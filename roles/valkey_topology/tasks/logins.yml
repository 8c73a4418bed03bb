---
- name: Set the server's login to its primary
  keyfleet.valkey.valkey_replica:
    path: "{{ __valkey_fleet_instance.config_file }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
    keyfleet.valkey.valkey_replica: "{{ __valkey_declared | keyfleet.valkey.primary_login(__valkey_secrets) }}"
  become: true
  when: "'server' in __valkey_kinds"

- name: Set the Sentinel's logins
  ansible.builtin.import_tasks: sentinel.yml
  when: "'sentinel' in __valkey_kinds"
