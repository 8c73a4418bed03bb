---
- name: "{{ __valkey_action.title }}"
  keyfleet.valkey.valkey_plan:
    action: "{{ __valkey_action.data | string }}"
