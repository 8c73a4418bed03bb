---
- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run remove_node
  ansible.builtin.import_playbook: keyfleet.valkey.remove_node
