---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run switchover
  ansible.builtin.import_playbook: keyfleet.valkey.switchover
