---
- name: Finish
  ansible.builtin.import_tasks: finish.yml

- name: Fail
  ansible.builtin.fail:
    msg: "{{ __valkey_plan.failure }}"
  run_once: true
