---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run access
  ansible.builtin.import_playbook: keyfleet.valkey.access
