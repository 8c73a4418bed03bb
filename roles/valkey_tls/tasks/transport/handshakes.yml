---
- name: Prove that the TLS ports trust each other
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_topology
    tasks_from: shake
  vars:
    __valkey_targets: "{{ __valkey_step.peers }}"
