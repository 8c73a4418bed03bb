---
# Ansible decides which of these run, since only it knows the tags that an import of this playbook adds.
- name: Select the roles by their tags
  run_once: true
  block:
    - name: Start with no role
      ansible.builtin.set_fact:
        __valkey_selected: []
      tags: "{{ __valkey_tags }}"

    - name: Select valkey_server
      ansible.builtin.set_fact:
        __valkey_selected: "{{ __valkey_selected + ['server'] }}"
      tags: [valkey_server]

    - name: Select valkey_tls
      ansible.builtin.set_fact:
        __valkey_selected: "{{ __valkey_selected + ['tls'] }}"
      tags: [valkey_tls]

    - name: Select valkey_acl
      ansible.builtin.set_fact:
        __valkey_selected: "{{ __valkey_selected + ['acl'] }}"
      tags: [valkey_acl]

    - name: Select valkey_topology
      ansible.builtin.set_fact:
        __valkey_selected: "{{ __valkey_selected + ['topology'] }}"
      tags: [valkey_topology]

    - name: Select valkey_firewall
      ansible.builtin.set_fact:
        __valkey_selected: "{{ __valkey_selected + ['firewall'] }}"
      tags: [valkey_firewall]

    - name: Select valkey_client
      ansible.builtin.set_fact:
        __valkey_selected: "{{ __valkey_selected + ['client'] }}"
      tags: [valkey_client]
