---
- name: Look for connections that may still use the old password
  any_errors_fatal: true
  block:
    - name: List the connections that are older than the overlap
      keyfleet.valkey.valkey_acl_rotation:
        users: "{{ __valkey_trial }}"
        since: "{{ __valkey_trial_since | default(omit) }}"
        overlaps_file: "{{ __valkey_fleet_instance.overlaps_file }}"
      module_defaults:
        group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
      become: true
      loop: "{{ __valkey_trial_kinds }}"
      loop_control:
        loop_var: __valkey_kind
      register: __valkey_evidence

    - name: Name them, and refuse unless they may be closed
      ansible.builtin.debug:
        msg: "{{ [__valkey_errors, __valkey_closing if __valkey_declared.inputs.disconnect else __valkey_advice] | flatten }}"
      vars:
        __valkey_closing: These are closed now, so that they log in again.
        __valkey_advice: >-
          They may have logged in with the old password, so it stays. Have them reconnect, or close them with
          -e valkey_acl_disconnect=true.
        __valkey_errors: >-
          {{ ansible_play_batch | keyfleet.valkey.witnesses(
               ansible_play_batch | map('extract', hostvars, '__valkey_evidence'), 'connections') }}
      run_once: true
      when: __valkey_errors | length > 0
      failed_when: not __valkey_declared.inputs.disconnect
