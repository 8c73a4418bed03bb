---
- name: Load the defaults of valkey_server
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: declare
    public: true

- name: Load the defaults of valkey_tls
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_tls
    tasks_from: declare
    public: true

- name: Load the defaults of valkey_acl
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: declare
    public: true

- name: Load the defaults of valkey_topology
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_topology
    tasks_from: declare
    public: true

# A name is templated in the main process. That loads the filters there, instead of in the fork of every later task.
- name: Read the variables{{ [] | keyfleet.valkey.secret_names | join }}
  ansible.builtin.set_fact:
    __valkey_declared: "{{ lookup('keyfleet.valkey.declaration') }}"
  no_log: true

- name: Refuse bad variables
  ansible.builtin.fail:
    msg: "Nothing was changed. {{ __valkey_errors | join('\n') }}"
  vars:
    __valkey_errors: "{{ __valkey_fleet_declarations | keyfleet.valkey.judge_inputs }}"
  run_once: true
  when: __valkey_errors | length > 0

- name: Leave out hosts that are known to be dead
  ansible.builtin.include_tasks: leave_out.yml
  when: inventory_hostname in __valkey_declared.fleet.absent
