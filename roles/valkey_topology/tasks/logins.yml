---
- name: Set the server's login to its primary
  keyfleet.valkey.valkey_replica:
    path: "{{ __valkey_fleet_instance.config_file }}"
    primary_user: "{{ __valkey_fleet_access.primary_login.primary_user }}"
    primary_password: "{{ __valkey_fleet_access.primary_login.primary_password }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  when: "'server' in __valkey_kinds"

- name: Set the Sentinel's logins
  ansible.builtin.import_tasks: sentinel.yml
  when: "'sentinel' in __valkey_kinds"
