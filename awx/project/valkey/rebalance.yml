---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run rebalance
  ansible.builtin.import_playbook: keyfleet.valkey.rebalance
