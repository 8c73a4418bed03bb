---
- name: Judge the nodes against the store's new state
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: judge
  vars:
    __valkey_rotating: stale

- name: Bring certificates and trust to it
  ansible.builtin.import_tasks: set_up.yml

- name: Wait for all
  ansible.builtin.import_tasks: rotation/barrier.yml

- name: Survey again
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: again

- name: Restart the Sentinels, and prove
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: prove

- name: Wait for all
  ansible.builtin.import_tasks: rotation/barrier.yml

- name: Stop unless new handshakes bear it out
  ansible.builtin.fail:
    msg: "{{ __valkey_errors | join('\n') }}\nMend that, and run the same command again."
  vars:
    __valkey_errors: >-
      {{ __valkey_fleet_declarations | keyfleet.valkey.ca_obstacles(
           __valkey_fleet_surveys, store=__valkey_store, staged=__valkey_action.staged) }}
  run_once: true
  when: __valkey_errors | length > 0
