---
- name: Look again at what was changed
  ansible.builtin.include_tasks: survey.yml
  when: __valkey_plan.applies and not ansible_check_mode
