---
# Before ansible-core 2.19, a file whose name came from a registered variable cannot import another.
- name: Finish
  ansible.builtin.include_tasks: finish.yml

- name: Fail
  ansible.builtin.fail:
    msg: "{{ __valkey_plan.failure }}"
  run_once: true
