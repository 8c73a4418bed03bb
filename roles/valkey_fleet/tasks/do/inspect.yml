---
- name: "{{ __valkey_action.title }}"
  keyfleet.valkey.valkey_apply:
    action: "{{ __valkey_action.data | string }}"
  become: true
  ignore_errors: "{{ __valkey_action.keep_going }}"
  ignore_unreachable: "{{ __valkey_action.keep_going }}"
  register: __valkey_observed
