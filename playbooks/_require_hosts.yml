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
          {{ "keyfleet_fleet in awx/apply.yml's settings; check the template's inventory and limit too."
             if awx_job_id is defined else '-e valkey_target=GROUP; check -i and --limit too.' }}
      vars:
        __valkey_pattern: "{{ 'valkey' if valkey_target | default(omit, true) == omit else valkey_target }}"
      run_once: true
      register: __valkey_checked
      tags: "{{ __valkey_tags | default(['untagged']) }}"
      when: query('ansible.builtin.inventory_hostnames', __valkey_pattern) | intersect(ansible_play_hosts_all) == []

    # Not a failure: the tags may be meant for other plays of a playbook that imports this one.
    - name: Say that the tags select nothing
      ansible.builtin.debug:
        msg: >-
          The tags selected nothing of this keyfleet.valkey playbook, so it does nothing. Only site has tags:
          valkey_server, valkey_tls, valkey_acl, valkey_topology, valkey_firewall and valkey_client. Check --tags
          and --skip-tags.
      run_once: true
      when: __valkey_checked is undefined
      tags: [always]
