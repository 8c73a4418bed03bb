---
- name: Join, all nodes or none
  any_errors_fatal: true
  become: true
  vars:
    __valkey_join: "{{ __valkey_fleet_todo.topology.join }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_declared.instances.server.login }}"
  block:
    - name: Shake hands with the peers
      keyfleet.valkey.valkey_info:
        peers: "{{ __valkey_fleet_todo.topology.peers }}"
        settings: []
        users: []
      register: __valkey_handshakes
      when: __valkey_fleet_todo.topology.peers | length > 0

    - name: Refuse peers that do not trust each other
      ansible.builtin.fail:
        msg: "{{ __valkey_errors | join('\n') }}"
      vars:
        __valkey_members: "{{ groups[__valkey_declared.fleet.name] }}"
        __valkey_errors: >-
          {{ ansible_play_batch | keyfleet.valkey.judge_trust(
               ansible_play_batch | map('extract', hostvars, '__valkey_handshakes'),
               dict(__valkey_members | map('extract', hostvars, 'ansible_host') | map('default', '')
                    | zip(__valkey_members))) }}
      run_once: true
      when: __valkey_errors | length > 0

    - name: Replicate the primary
      keyfleet.valkey.valkey_replica:
        path: "{{ __valkey_fleet_instance.config_file }}"
        primary_host: "{{ __valkey_join.primary_host }}"
        primary_port: "{{ __valkey_join.primary_port }}"
        wait_timeout: "{{ __valkey_declared.fleet.timeout }}"
      when: __valkey_join.primary_host is defined

    - name: Claim slots
      keyfleet.valkey.valkey_cluster:
        slots: "{{ __valkey_join.slots }}"
        config_epoch: "{{ __valkey_join.config_epoch | default(omit) }}"
      when: __valkey_join.slots is defined

    - name: Meet the cluster
      keyfleet.valkey.valkey_cluster:
        meet: "{{ __valkey_join.meet }}"
        wait_timeout: 20
      when: __valkey_join.meet is defined

    - name: Replicate a shard
      keyfleet.valkey.valkey_cluster:
        replica_of: "{{ __valkey_join.replica_of }}"
      when: __valkey_join.replica_of is defined

    - name: Monitor the primary
      ansible.builtin.import_tasks: sentinel.yml
      vars:
        __valkey_monitor: "{{ __valkey_fleet_todo.topology.monitor }}"
      when: __valkey_fleet_todo.topology.monitor is not none

    - name: Prove the links
      ansible.builtin.import_tasks: prove_links.yml
      vars:
        __valkey_reconnects: "{{ __valkey_plan.reconnects }}"
        __valkey_gates: "{{ __valkey_plan.gates }}"

- name: Look again at the nodes
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: again
