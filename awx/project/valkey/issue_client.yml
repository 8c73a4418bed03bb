---
- name: Check the request
  ansible.builtin.import_playbook: _request.yml

- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run issue_client
  ansible.builtin.import_playbook: keyfleet.valkey.issue_client
