---
- name: Try without the passwords that are no longer declared
  ansible.builtin.import_tasks: trial.yml
  vars:
    __valkey_trial: "{{ __valkey_fleet_access | keyfleet.valkey.evidence(__valkey_fleet_instance_todo.retiring, trial=true) }}"
    __valkey_trial_kinds: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.retiring') | map(attribute='key') }}"
