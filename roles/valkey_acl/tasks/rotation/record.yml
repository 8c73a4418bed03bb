---
- name: Record the step in the store
  keyfleet.valkey.valkey_secret:
    path: "{{ __valkey_declared.store.path }}"
    passphrase: "{{ __valkey_declared.store.passphrase | default(omit, true) }}"
    name: "{{ __valkey_rotation.name }}"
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
