---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run revoke
  ansible.builtin.import_playbook: keyfleet.valkey.revoke
