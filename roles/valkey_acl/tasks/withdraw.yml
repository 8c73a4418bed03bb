---
- name: Take passwords away on trial
  any_errors_fatal: true
  block:
    - name: Watch for failed logins without the password
      keyfleet.valkey.valkey_acl_rotation:
        users: "{{ __valkey_trial }}"
        since: "{{ __valkey_trial_since | default(omit) }}"
        overlaps_file: "{{ __valkey_fleet_instance.overlaps_file }}"
        disconnect: "{{ __valkey_trial_disconnect }}"
        watch_seconds: "{{ __valkey_declared.watch_seconds }}"
      module_defaults:
        group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
      become: true
      loop: "{{ __valkey_trial_kinds }}"
      loop_control:
        loop_var: __valkey_kind
      register: __valkey_evidence

    - name: Refuse while a client still uses the password
      ansible.builtin.fail:
        msg: "{{ __valkey_errors | join('\n') }}\n{{ __valkey_advice }}"
      vars:
        __valkey_advice: The password is back on every node. Move these clients, then run again; for a leak, run revoke.
        __valkey_errors: >-
          {{ ansible_play_batch | keyfleet.valkey.witnesses(
               ansible_play_batch | map('extract', hostvars, '__valkey_evidence'), 'failures') }}
      run_once: true
      when: __valkey_errors | length > 0
