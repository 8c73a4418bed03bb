---
- name: Move the links
  any_errors_fatal: true
  block:
    - name: Set the logins to peers
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_topology
        tasks_from: logins
      vars:
        __valkey_kinds: "{{ __valkey_declared.instances | list | intersect([__valkey_step.link_kind]) }}"

    - name: Prove that they can reconnect
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_topology
        tasks_from: prove_links
      vars:
        __valkey_reconnects: ["{{ __valkey_step.name }}"]
        __valkey_reconnect_since: "{{ __valkey_action.since }}"
        __valkey_gates: "{{ __valkey_step.gates }}"
