---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run backup
  ansible.builtin.import_playbook: keyfleet.valkey.backup
