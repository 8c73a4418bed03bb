---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run clients
  ansible.builtin.import_playbook: keyfleet.valkey.clients
