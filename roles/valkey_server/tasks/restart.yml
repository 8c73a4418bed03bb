---
- name: Restart as planned
  ansible.builtin.import_tasks: roll.yml
  vars:
    __valkey_turns: "{{ __valkey_plan.restarts }}"
    __valkey_blocker: "{{ __valkey_plan.restart_blocker }}"

- name: Look again at the nodes
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: again
