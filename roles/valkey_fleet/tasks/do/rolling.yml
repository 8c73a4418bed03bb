---
# One host drives, and delegates to each node in turn. Unlike `serial`, that keeps the planned order, works inside
# a role, and stops at an unreachable node.
- name: "{{ __valkey_action.title }}"
  ansible.builtin.include_tasks: turn.yml
  loop: "{{ __valkey_action.turns }}"
  loop_control:
    loop_var: __valkey_turn
    label: "{{ __valkey_turn.first.host }}"
  run_once: true
