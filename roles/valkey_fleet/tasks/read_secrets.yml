---
- name: Read generated passwords and revocations
  module_defaults:
    keyfleet.valkey.valkey_secret: "{{ __valkey_declared.store.options.secret }}"
  keyfleet.valkey.valkey_secret:
    names: "{{ __valkey_fleet_declarations | keyfleet.valkey.secret_names }}"
    required: false
  vars:
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
  delegate_to: "{{ __valkey_declared.store.host }}"
  run_once: true
  check_mode: true
  no_log: true
  register: __valkey_secrets
