---
- name: Gather
  ansible.builtin.import_tasks: gather.yml

- name: Judge
  ansible.builtin.import_tasks: judge.yml

- name: Show what will be done
  ansible.builtin.debug:
    msg: "{{ __valkey_fleet_todo.steps }}"
  changed_when: ansible_check_mode
  when: __valkey_fleet_todo.steps | length > 0

- name: Prepare for the changes
  ansible.builtin.include_tasks: prepare.yml
  when: __valkey_plan.store.ca or __valkey_plan.store.secrets or __valkey_plan.retires
