---
# Without Sentinel, clients know the primary by its address, so it takes its place back.
- name: Change places again
  ansible.builtin.import_tasks: change_places.yml
  vars:
    __valkey_from: "{{ __valkey_topology_successor }}"
    __valkey_to: "{{ __valkey_host }}"
  when: __valkey_topology_hand_over.hand_back

- name: Note that nothing is owed
  ansible.builtin.file:
    path: "{{ __valkey_target.node_dir }}/hand-back.json"
    state: absent
  when: __valkey_topology_hand_over.hand_back or not __valkey_before.replication.primary
