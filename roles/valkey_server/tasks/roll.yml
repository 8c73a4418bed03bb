---
# One host drives, and delegates to each node in turn. Unlike `serial`, that keeps the planned order, works inside
# a role, and stops at an unreachable node.
- name: Restart one instance at a time
  any_errors_fatal: true
  run_once: true
  become: true
  vars:
    __valkey_host: "{{ hostvars[__valkey_turn.host].__valkey_declared }}"
    __valkey_target: "{{ __valkey_host.instances[__valkey_turn.kind] }}"
    __valkey_gate: "{{ __valkey_turn.gate | combine({'seconds': __valkey_declared.fleet.timeout}) }}"
  block:
    - name: Refuse while that is not safe
      ansible.builtin.fail:
        msg: "{{ __valkey_blocker }}"
      when: __valkey_blocker is not none

    - name: Restart the next instance
      ansible.builtin.include_tasks: restart_one.yml
      loop: "{{ __valkey_turns }}"
      loop_control:
        loop_var: __valkey_turn
        label: "{{ __valkey_turn.host }}, {{ __valkey_turn.kind }}"
