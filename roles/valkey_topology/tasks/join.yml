---
- name: Join, all nodes or none
  any_errors_fatal: true
  become: true
  vars:
    __valkey_join: "{{ __valkey_fleet_todo.topology.join }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_declared.instances.server.login }}"
  block:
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

    - name: Close the links that are still logged in as another user
      keyfleet.valkey.valkey_acl_rotation:
        users: []
        links_of: "{{ __valkey_plan.former_link_users }}"
        disconnect: all
      when: __valkey_plan.former_link_users | length > 0

    - name: Prove the links
      ansible.builtin.import_tasks: prove_links.yml
      vars:
        __valkey_reconnects: "{{ __valkey_plan.reconnects }}"
        __valkey_gates: "{{ __valkey_plan.gates }}"

- name: Look again at the nodes
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: again
