---
- name: Check
  ansible.builtin.import_tasks: check.yml

- name: Show what the check found
  ansible.builtin.debug:
    msg: "{{ __valkey_checked.lines }}"
  run_once: true
  when: __valkey_checked.lines | length > 0
