---
- name: Move to TLS
  vars:
    __valkey_unrehearsed: true
  block:
    - name: Declare and survey
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: gather
        public: true

    - name: List each instance's stage and connections
      keyfleet.valkey.valkey_transport:
        path: "{{ __valkey_fleet_instance.config_file }}"
      module_defaults:
        group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
      become: true
      loop: "{{ __valkey_declared.instances | list if __valkey_survey.results[0].record is not none else [] }}"
      loop_control:
        loop_var: __valkey_kind
      register: __valkey_listing

    - name: Judge the step
      ansible.builtin.set_fact:
        __valkey_step: >-
          {{ __valkey_fleet_declarations | keyfleet.valkey.judge_enable_tls(
               __valkey_fleet_surveys,
               listings=ansible_play_batch | map('extract', hostvars, ['__valkey_listing', 'results']),
               members=groups[__valkey_declared.fleet.name],
               store=__valkey_store,
               token=lookup('ansible.builtin.password', '/dev/null', chars=['ascii_letters']),
               check_mode=ansible_check_mode) }}
      run_once: true
      # It holds the summary, which must not be read before it is true.
      no_log: true

    - name: Refuse or take the step
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: take_step
      any_errors_fatal: true
      vars:
        __valkey_stepper: {playbook: enable_tls, role: keyfleet.valkey.valkey_tls, directory: transport}
