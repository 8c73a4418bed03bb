---
- name: Promote a replica
  keyfleet.valkey.valkey_cluster:
    promote: true
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_topology_successor.instances.server.login }}"
  delegate_to: "{{ __valkey_topology_successor.name }}"

- name: Wait until the former primary follows it
  keyfleet.valkey.valkey_info:
    wait: "{{ __valkey_gate }}"
