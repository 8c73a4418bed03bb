---
- name: Try without the passwords that are no longer declared
  ansible.builtin.import_tasks: trial.yml
  vars:
    __valkey_trial: "{{ __valkey_access | keyfleet.valkey.evidence(__valkey_instance_todo.retiring, trial=true) }}"
    __valkey_trial_kinds: "{{ __valkey_todo.instances | dict2items | selectattr('value.retiring') | map(attribute='key') }}"
