---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run rotate_password
  ansible.builtin.import_playbook: keyfleet.valkey.rotate_password
