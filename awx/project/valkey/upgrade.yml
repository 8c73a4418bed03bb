---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run upgrade
  ansible.builtin.import_playbook: keyfleet.valkey.upgrade
