---
- name: Survey again
  ansible.builtin.import_tasks: survey.yml

- name: Judge again
  ansible.builtin.import_tasks: judge.yml
