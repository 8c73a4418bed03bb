---
- name: Start a Sentinel that was left stopped
  ansible.builtin.include_tasks: wake_sentinel.yml
  when: __valkey_declared | keyfleet.valkey.sentinel_left_stopped(__valkey_survey.results)
