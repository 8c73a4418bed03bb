---
# For the playbooks that have steps. __valkey_step is their judgement, and each of its actions names a task file.
- name: Refuse the step
  ansible.builtin.fail:
    msg: "{{ __valkey_step.errors | join('\n') }}"
  run_once: true
  when: __valkey_step.errors | length > 0

- name: Say what to expect
  ansible.builtin.debug:
    msg: "{{ __valkey_step.warnings }}"
  run_once: true
  when: __valkey_step.warnings | default([]) | length > 0

- name: Take the step
  ansible.builtin.include_role:
    name: "{{ __valkey_stepper.role }}"
    tasks_from: "{{ __valkey_stepper.directory }}/{{ __valkey_action.do }}"
  loop: "{{ [] if ansible_check_mode else __valkey_step.actions }}"
  loop_control:
    loop_var: __valkey_action
    label: "{{ __valkey_action.do }}"

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  vars:
    __valkey_predicts: "{{ __valkey_step.actions | length > 0 }}"
    __valkey_result:
      playbook: "{{ __valkey_stepper.playbook }}"
      step: "{{ __valkey_declared.inputs.step }}"
      summary: "{{ __valkey_step.summary }}"
