---
- name: "{{ __valkey_action.title }}"
  keyfleet.valkey.valkey_plan:
    action: "{{ __valkey_action.data | string }}"
  run_once: true
  # A playbook's ignore_errors must not take the run past a barrier.
  ignore_errors: false
  register: __valkey_checked
