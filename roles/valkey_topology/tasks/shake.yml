---
- name: Prove the trust between the nodes, all or none
  any_errors_fatal: true
  block:
    - name: Shake hands with the peers
      keyfleet.valkey.valkey_info:
        peers: "{{ __valkey_targets }}"
        settings: []
        users: []
      module_defaults:
        group/keyfleet.valkey.valkey: "{{ __valkey_declared.instances.server.login }}"
      become: true
      register: __valkey_handshakes
      when: __valkey_targets | length > 0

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
