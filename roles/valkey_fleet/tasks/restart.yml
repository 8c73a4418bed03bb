---
- name: Gather
  ansible.builtin.import_tasks: gather.yml

- name: Wake
  ansible.builtin.import_tasks: wake.yml

- name: Judge
  ansible.builtin.import_tasks: judge.yml
  vars:
    __valkey_restart: all

- name: Prepare
  ansible.builtin.import_tasks: prepare.yml

- name: Restart and prove
  ansible.builtin.import_tasks: finish.yml
  vars:
    __valkey_restart: done
