---
- name: Run the health check before this node's restart
  ansible.builtin.include_tasks: on_node.yml
  vars:
    __valkey_action: "{{ __valkey_turn.first }}"
  run_once: true

- name: Plan this node's restart
  keyfleet.valkey.valkey_plan:
    action: "{{ __valkey_turn.data | string }}"
  run_once: true
  register: __valkey_decided

- name: Apply this node's restart
  ansible.builtin.include_tasks: on_node.yml
  vars:
    __valkey_action: "{{ __valkey_part }}"
  loop: "{{ __valkey_decided.actions }}"
  loop_control:
    loop_var: __valkey_part
    label: "{{ __valkey_part.title }}"
  run_once: true
