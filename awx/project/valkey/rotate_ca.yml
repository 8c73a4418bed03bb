---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run rotate_ca
  ansible.builtin.import_playbook: keyfleet.valkey.rotate_ca
