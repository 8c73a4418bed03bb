---
- name: Look for connections that may still use the old password
  any_errors_fatal: true
  block:
    - name: List the connections that are older than the overlap
      keyfleet.valkey.valkey_acl_rotation:
        users:
          - name: "{{ __valkey_rotation.name }}"
        since: "{{ __valkey_secrets.rotations[__valkey_rotation.name].since }}"
      module_defaults:
        group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
      become: true
      loop: "{{ __valkey_rotation.kinds[inventory_hostname] }}"
      loop_control:
        loop_var: __valkey_kind
      register: __valkey_evidence

    - name: Name them, and refuse unless they may be closed
      ansible.builtin.debug:
        msg: "{{ [__valkey_errors, __valkey_action.advice] | flatten }}"
      vars:
        __valkey_errors: >-
          {{ ansible_play_batch | keyfleet.valkey.witnesses(
               ansible_play_batch | map('extract', hostvars, '__valkey_evidence'), 'connections') }}
      run_once: true
      when: __valkey_errors | length > 0
      failed_when: not __valkey_declared.inputs.disconnect
