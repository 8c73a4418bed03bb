---
# Each file of do/ passes the action on as JSON text. Before ansible-core 2.19, only the filter `string` keeps it a text.
- name: Apply the plan
  ansible.builtin.include_tasks: do/{{ __valkey_action.do }}.yml
  loop: "{{ __valkey_plan.actions }}"
  loop_control:
    loop_var: __valkey_action
    label: "{{ __valkey_action.title }}"

- name: Plan
  keyfleet.valkey.valkey_plan:
  run_once: true
  no_log: true
  register: __valkey_plan

# This file again, until the plan has no action left; then finish.yml, fail.yml or refused.yml.
- name: Go on
  ansible.builtin.include_tasks: "{{ __valkey_plan.next }}.yml"
