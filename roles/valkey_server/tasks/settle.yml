---
# Only just before a start: a running server would undo it when it rewrites its file.
- name: Give an adopted instance a unix socket and an ACL file
  module_defaults:
    group/keyfleet.valkey.valkey: {}
    keyfleet.valkey.valkey_node: "{{ __valkey_host | keyfleet.valkey.node_options(none, __valkey_turn.kind) }}"
  keyfleet.valkey.valkey_node:
    settle: true
  when: __valkey_target.unsettled
