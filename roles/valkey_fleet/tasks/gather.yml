---
- name: Declare
  ansible.builtin.import_tasks: declare.yml

- name: Read the fleet's CA
  ansible.builtin.import_tasks: read_ca.yml

- name: Read generated passwords and revocations
  ansible.builtin.import_tasks: read_secrets.yml

- name: Survey
  ansible.builtin.import_tasks: survey.yml
