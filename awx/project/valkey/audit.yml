---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run audit
  ansible.builtin.import_playbook: keyfleet.valkey.audit
