---
- name: Restart one instance
  delegate_to: "{{ __valkey_turn.host }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_target.login }}"
    keyfleet.valkey.valkey_info:
      path: "{{ __valkey_target.config_file }}"
      service: "{{ __valkey_target.services }}"
      node_dir: "{{ __valkey_target.node_dir }}"
      settings: []
      users: []
  block:
    - name: Wait until it may stop
      keyfleet.valkey.valkey_info:
        wait: "{{ __valkey_gate }}"
      register: __valkey_before

    - name: Let a primary give way, or a Sentinel take its new directives
      ansible.builtin.include_role:
        name: keyfleet.valkey.valkey_topology
        tasks_from: before_restart
      when: __valkey_declared.topology.mode != 'standalone'

    - name: Settle
      ansible.builtin.import_tasks: settle.yml

    - name: Restart the service
      ansible.builtin.systemd_service:
        name: "{{ __valkey_before.service.name }}"
        state: restarted
        no_block: true

    - name: Wait until it is back and healthy
      keyfleet.valkey.valkey_info:
        wait: "{{ __valkey_gate | combine({'replaces': __valkey_before.server.run_id}) }}"

    - name: Hand back
      ansible.builtin.include_role:
        name: keyfleet.valkey.valkey_topology
        tasks_from: after_restart
      when: __valkey_declared.topology.mode == 'replication'
