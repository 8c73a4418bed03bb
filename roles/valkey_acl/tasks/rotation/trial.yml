---
- name: Try without the password that is to go
  ansible.builtin.import_tasks: ../trial.yml
  vars:
    __valkey_entry: "{{ __valkey_secrets.rotations[__valkey_rotation.name] }}"
    __valkey_trial:
      - name: "{{ __valkey_rotation.name }}"
        keep_hashes: ["{{ __valkey_entry[__valkey_action.keep] | hash('sha256') }}"]
    __valkey_trial_kinds: "{{ __valkey_rotation.kinds[inventory_hostname] }}"
    __valkey_trial_since: "{{ __valkey_entry.since }}"
    __valkey_trial_disconnect: "{{ __valkey_action.disconnect }}"
