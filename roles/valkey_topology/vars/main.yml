---
# For a restart: how the server of __valkey_turn gives way, judged from its survey at that moment, and to whom.
__valkey_topology_hand_over: "{{ __valkey_before | keyfleet.valkey.hand_over(__valkey_fleet_declarations) }}"
__valkey_topology_way: "{{ __valkey_topology_hand_over.way if __valkey_turn.kind == 'server' else 'renew' }}"
__valkey_topology_successor: "{{ hostvars[__valkey_topology_hand_over.successor].__valkey_declared }}"
__valkey_topology_watcher: "{{ hostvars[__valkey_turn.watcher].__valkey_declared }}"
