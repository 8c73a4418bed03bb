---
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml

- name: Secure the Valkey fleet
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Declare, survey and judge
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        rolespec_validate: false
        public: true

    - name: Set up the servers
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_server
        tasks_from: apply

    - name: Set up TLS
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_tls
        tasks_from: apply

    - name: Start the servers
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_server
        tasks_from: start

    - name: Set the users
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_acl
        tasks_from: apply

    - name: Survey again
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: resurvey

    - name: Link the nodes
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_topology
        tasks_from: apply

    - name: Close default, now that no link uses it
      ansible.builtin.include_role:
        name: keyfleet.valkey.valkey_acl
        tasks_from: after_links
      when: __valkey_plan.changes_users and not ansible_check_mode

    - name: Restart and prove
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: finish
