---
# Before ansible-core 2.19, a file that was included by a computed name cannot import another.
- name: Finish
  ansible.builtin.include_tasks: finish.yml

- name: Fail
  ansible.builtin.fail:
    msg: "{{ __valkey_plan.failure }}"
  run_once: true
