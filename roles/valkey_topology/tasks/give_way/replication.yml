---
- name: Note that it is owed its place back, in case the run stops
  ansible.builtin.copy:
    dest: "{{ __valkey_target.node_dir }}/hand-back.json"
    content: "{{ {'format': 1} | to_json }}"
    mode: "0600"

- name: Change places with a replica
  ansible.builtin.import_tasks: ../change_places.yml
  vars:
    __valkey_from: "{{ __valkey_host }}"
    __valkey_to: "{{ __valkey_topology_successor }}"
