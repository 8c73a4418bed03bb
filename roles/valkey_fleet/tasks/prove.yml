---
- name: Restart where that is needed and allowed
  ansible.builtin.include_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: restart
  when: __valkey_plan.restarts | length > 0 and not ansible_check_mode

- name: Fail if the last survey is not as declared
  ansible.builtin.fail:
    msg: "{{ __valkey_plan.unproved | join('\n') }} Check whether something else manages these hosts, and run again."
  run_once: true
  when: __valkey_plan.unproved | length > 0 and not ansible_check_mode
