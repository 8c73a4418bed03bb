---
- name: "{{ __valkey_action.title }}"
  keyfleet.valkey.valkey_apply:
    action: "{{ __valkey_action.data | string }}"
  vars:
    # A variable, since the keyword would lose to ansible_become in the inventory.
    ansible_become: "{{ __valkey_action.become }}"
  delegate_to: "{{ __valkey_action.host }}"
  run_once: true
  any_errors_fatal: true
  ignore_errors: false
  register: __valkey_answer
