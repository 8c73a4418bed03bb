---
- name: Show
  ansible.builtin.import_tasks: show.yml

- name: Change the nodes, and look again
  ansible.builtin.include_role:
    name: "{{ __valkey_phase.role }}"
    tasks_from: "{{ __valkey_phase.tasks }}"
  loop: "{{ __valkey_plan.phases }}"
  loop_control:
    loop_var: __valkey_phase

- name: Do what is left
  ansible.builtin.include_tasks: link_and_restart.yml
  when: __valkey_plan.unproved | length > 0
