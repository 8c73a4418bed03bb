---
- name: Gather
  ansible.builtin.import_tasks: gather.yml

- name: Judge
  ansible.builtin.import_tasks: judge.yml

- name: Show
  ansible.builtin.import_tasks: show.yml

- name: Write the store
  ansible.builtin.include_tasks: write_store.yml
  when: __valkey_plan.store.ca or __valkey_plan.store.secrets
