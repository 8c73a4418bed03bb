---
- name: Prove on each instance
  become: true
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  block:
    # An open link goes on working with a wrong password, so those whose login has changed are closed.
    - name: Have links log in again
      keyfleet.valkey.valkey_acl_rotation:
        users: "{{ __valkey_declared | keyfleet.valkey.evidence(__valkey_secrets, __valkey_kind, __valkey_reconnects) }}"
        since: "{{ __valkey_reconnect_since | default(omit, true) }}"
        disconnect: "{{ 'older' if __valkey_reconnect_since | default(none) else 'all' }}"
        watch_seconds: 2
      loop: "{{ __valkey_declared.instances | list if __valkey_reconnects else [] }}"
      loop_control:
        loop_var: __valkey_kind
      register: __valkey_evidence

    - name: Fail if a link was refused
      ansible.builtin.fail:
        msg: "{{ __valkey_errors | join('\n') }}\nA link has the wrong password. Run site on the whole fleet."
      vars:
        __valkey_errors: "{{ [inventory_hostname] | keyfleet.valkey.witnesses([__valkey_evidence], 'failures') }}"
      when: __valkey_errors | length > 0

    - name: Wait until the links are up
      keyfleet.valkey.valkey_info:
        path: "{{ __valkey_fleet_instance.config_file }}"
        settings: []
        users: []
        wait: "{{ __valkey_gates[__valkey_kind] }}"
      loop: "{{ __valkey_declared.instances | list }}"
      loop_control:
        loop_var: __valkey_kind
