---
- name: Restart and prove
  ansible.builtin.import_tasks: prove.yml

- name: Sum up
  ansible.builtin.import_tasks: summary.yml
  vars:
    __valkey_result:
      playbook: "{{ 'restart' if __valkey_restart is defined else 'site' }}"
      summary: "{{ __valkey_plan.summary }}"
