---
- name: Record the step in the store
  module_defaults:
    keyfleet.valkey.valkey_secret: "{{ __valkey_declared.store.options.secret }}"
  keyfleet.valkey.valkey_secret:
    name: "{{ __valkey_step.name }}"
    step: "{{ __valkey_action.step }}"
    required: false
  vars:
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
  delegate_to: "{{ __valkey_declared.store.host }}"
  run_once: true
  no_log: true

- name: Read the passwords again
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: read_secrets
