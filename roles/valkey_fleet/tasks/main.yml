---
- name: Gather
  ansible.builtin.import_tasks: gather.yml

- name: Judge
  ansible.builtin.import_tasks: judge.yml

- name: Prepare
  ansible.builtin.import_tasks: prepare.yml
