---
- name: Gather
  ansible.builtin.import_tasks: gather.yml

- name: Wake
  ansible.builtin.import_tasks: wake.yml

- name: Judge
  ansible.builtin.import_tasks: judge.yml
  vars:
    __valkey_restart: all

- name: Show
  ansible.builtin.import_tasks: show.yml

- name: Restart and prove
  ansible.builtin.import_tasks: prove.yml
  vars:
    __valkey_restart: done

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  vars:
    __valkey_result: {playbook: restart, summary: "{{ __valkey_plan.summary }}"}
