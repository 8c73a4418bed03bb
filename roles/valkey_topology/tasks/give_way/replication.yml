---
- name: Change places with a replica
  ansible.builtin.import_tasks: ../change_places.yml
  vars:
    __valkey_from: "{{ __valkey_host }}"
    __valkey_to: "{{ __valkey_topology_successor }}"
