---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run site
  ansible.builtin.import_playbook: keyfleet.valkey.site
