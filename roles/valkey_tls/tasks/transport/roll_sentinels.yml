---
- name: Declare the Sentinel at its next stage
  ansible.builtin.set_fact:
    __valkey_declared: "{{ __valkey_declared | keyfleet.valkey.at_stage('sentinel', __valkey_action.stage) }}"
  no_log: true
  when: inventory_hostname in __valkey_action.hosts

- name: Restart the Sentinels, one at a time
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: roll
  vars:
    __valkey_turns: "{{ __valkey_action.turns }}"
    __valkey_blocker: "{{ __valkey_action.blocker }}"
