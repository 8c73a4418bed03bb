---
- name: Stage a certificate under the new CA
  ansible.builtin.import_tasks: certificate.yml
  vars:
    __valkey_staged: true

- name: Wait for all
  ansible.builtin.import_tasks: rotation/barrier.yml
