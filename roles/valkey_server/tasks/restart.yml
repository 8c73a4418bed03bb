---
- name: Restart
  ansible.builtin.include_tasks: restart_all.yml
  when: __valkey_plan.restarts | length > 0 and not ansible_check_mode
