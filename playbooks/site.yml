---
# The tasks that the roles share have the tags of all roles but those in --skip-tags, which would skip them for all.
- name: Check the target
  ansible.builtin.import_playbook: _require_hosts.yml
  vars: &tags
    __valkey_role_tags: [valkey_server, valkey_tls, valkey_acl, valkey_topology, valkey_firewall, valkey_client]
    __valkey_tags: "{{ __valkey_role_tags | reject('in', ansible_skip_tags) | list or __valkey_role_tags }}"
    __valkey_has_tags: "{{ ansible_run_tags | list != ['all'] or ansible_skip_tags | length > 0 }}"

- name: Secure the Valkey fleet
  hosts: "{{ 'valkey' if valkey_target | default(omit, true) == omit else valkey_target }}"
  gather_facts: false
  strategy: linear
  vars: *tags
  tasks:
    - name: Select the roles by their tags
      ansible.builtin.include_tasks: tasks/select_roles.yml
      run_once: true
      when: __valkey_has_tags
      tags: "{{ __valkey_tags }}"

    - name: Apply the selected roles
      vars:
        __valkey_operation: site
        __valkey_roles: >-
          {{ __valkey_selected if __valkey_has_tags else ['server', 'tls', 'acl', 'topology', 'firewall', 'client'] }}
      tags: "{{ __valkey_tags }}"
      block:
        - name: Inspect, plan and apply
          ansible.builtin.import_role:
            name: keyfleet.valkey.valkey_fleet
            tasks_from: run
