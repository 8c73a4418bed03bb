---
- name: Summary
  ansible.builtin.debug:
    msg: "{{ __valkey_plan.summary }}"
  changed_when: __valkey_plan.would_change
  run_once: true

- name: Publish the result, for AWX and ansible-runner
  ansible.builtin.set_stats:
    aggregate: false
    data:
      valkey_result: "{{ __valkey_plan.result }}"
  run_once: true
