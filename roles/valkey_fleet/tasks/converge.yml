---
- name: Gather
  ansible.builtin.import_tasks: gather.yml

- name: Judge
  ansible.builtin.import_tasks: judge.yml

# One include, since even a skipped task costs a process for each host.
- name: Apply
  ansible.builtin.include_tasks: apply.yml
  when: __valkey_fleet_has_work

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  vars:
    __valkey_result: {playbook: site, summary: "{{ __valkey_plan.summary }}"}
