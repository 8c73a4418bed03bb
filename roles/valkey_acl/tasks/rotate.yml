---
- name: Declare and survey
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: gather
    public: true

- name: Judge the rotation
  ansible.builtin.set_fact:
    __valkey_step: >-
      {{ __valkey_fleet_declarations | keyfleet.valkey.judge_rotation(
           __valkey_fleet_surveys,
           members=groups[__valkey_declared.fleet.name],
           secrets=__valkey_secrets,
           check_mode=ansible_check_mode) }}
  run_once: true
  # It holds the summary, which must not be read before it is true.
  no_log: true

- name: Refuse or take the step
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: take_step
  vars:
    __valkey_stepper: {playbook: rotate_password, role: keyfleet.valkey.valkey_acl, directory: rotation}
