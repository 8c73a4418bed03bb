---
# Applications' hosts are not in the play, so one node's task is delegated to each in turn.
- name: "{{ __valkey_action.title }}"
  keyfleet.valkey.valkey_apply:
    action: "{{ __valkey_part.data | string }}"
  become: true
  delegate_to: "{{ __valkey_part.host }}"
  loop: "{{ __valkey_action.parts }}"
  loop_control:
    loop_var: __valkey_part
    label: "{{ __valkey_part.host }}"
  run_once: true
  ignore_errors: true
  ignore_unreachable: true
  register: __valkey_clients
