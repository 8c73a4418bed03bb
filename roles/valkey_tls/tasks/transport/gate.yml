---
- name: Wait for healthy links
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_topology
    tasks_from: prove_links
  vars:
    __valkey_reconnects: []
    __valkey_gates: "{{ __valkey_step.gates }}"
