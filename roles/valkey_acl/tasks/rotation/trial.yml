---
- name: Gather evidence that the password may go
  vars:
    __valkey_entry: "{{ __valkey_secrets.rotations[__valkey_step.name] }}"
    __valkey_trial:
      - name: "{{ __valkey_step.name }}"
        keep_hashes: ["{{ __valkey_entry[__valkey_action.keep] | hash('sha256') }}"]
    __valkey_trial_kinds: "{{ __valkey_step.kinds[inventory_hostname] }}"
    __valkey_trial_since: "{{ __valkey_entry.since }}"
    __valkey_trial_disconnect: "{{ __valkey_action.disconnect }}"
  block:
    - name: Look for connections from before the overlap
      ansible.builtin.import_tasks: older.yml
      when: __valkey_action.keep == 'next'

    - name: Try without the password
      ansible.builtin.import_tasks: withdraw.yml
