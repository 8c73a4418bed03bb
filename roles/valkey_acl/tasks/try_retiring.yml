---
- name: Gather evidence that the passwords which are no longer declared may go
  vars:
    __valkey_trial: >-
      {{ __valkey_declared | keyfleet.valkey.evidence(
           __valkey_secrets, __valkey_kind, __valkey_fleet_instance_todo.retiring, trial=true) }}
    __valkey_trial_kinds: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.retiring') | map(attribute='key') }}"
    __valkey_trial_disconnect: "{{ 'older' if __valkey_declared.inputs.disconnect else 'none' }}"
  block:
    - name: Look for connections from before the overlap
      ansible.builtin.import_tasks: older.yml

    - name: Try without the passwords
      ansible.builtin.import_tasks: withdraw.yml
