---
- name: Fail if the last survey is not as declared
  ansible.builtin.fail:
    msg: "{{ __valkey_plan.unproved | join('\n') }} Check whether something else manages these hosts, and run again."
  run_once: true
  when: __valkey_plan.unproved | length > 0 and not ansible_check_mode

- name: Summary
  ansible.builtin.debug:
    msg: "{{ __valkey_plan.summary }}"
  run_once: true
