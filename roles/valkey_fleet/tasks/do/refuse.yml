---
- name: "{{ __valkey_action.title }}"
  ansible.builtin.fail:
    msg: "{{ __valkey_action.message }}"
  run_once: true
