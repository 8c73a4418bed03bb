---
- name: Reconcile the users
  keyfleet.valkey.valkey_acl_user:
    users: "{{ __valkey_declared.users }}"
    purge: "{{ __valkey_declared.purge }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_instance.login }}"
  become: true
