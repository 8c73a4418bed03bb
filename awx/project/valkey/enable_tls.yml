---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run enable_tls
  ansible.builtin.import_playbook: keyfleet.valkey.enable_tls
