---
# A play that matches no host succeeds. This one matches some host under any --limit, and contacts none.
- name: Check the target
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Refuse a target that matches no host
      ansible.builtin.fail:
        msg: >-
          No host matches '{{ __valkey_pattern }}'. Put the fleet's hosts in that group, or name theirs with
          -e valkey_target=GROUP; check -i and --limit too.
      vars:
        __valkey_pattern: "{{ valkey_target | default('valkey', true) }}"
      run_once: true
      when: query('ansible.builtin.inventory_hostnames', __valkey_pattern) | intersect(ansible_play_hosts_all) == []
