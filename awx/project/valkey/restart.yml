---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run restart
  ansible.builtin.import_playbook: keyfleet.valkey.restart
