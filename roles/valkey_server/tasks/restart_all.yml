---
# One host drives, and delegates to each node in turn. Unlike `serial`, that keeps the planned order, works inside
# a role, and stops at an unreachable node.
- name: Restart one instance at a time
  any_errors_fatal: true
  run_once: true
  block:
    - name: Refuse while a host is missing
      ansible.builtin.fail:
        msg: "{{ __valkey_plan.restart_blocker }}"
      when: __valkey_plan.restart_blocker is not none

    - name: Restart the next instance
      ansible.builtin.include_tasks: restart_one.yml
      loop: "{{ __valkey_plan.restarts }}"
      loop_control:
        loop_var: __valkey_turn
        label: "{{ __valkey_turn.host }}"

- name: Survey again
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: survey
  vars:
    __valkey_restart_all: false
