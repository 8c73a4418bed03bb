---
- name: "{{ __valkey_action.title }}"
  ansible.builtin.debug:
    msg: "{{ __valkey_action.lines }}"
  run_once: true
