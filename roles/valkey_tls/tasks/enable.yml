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
        __valkey_move: >-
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

    - name: Refuse the step
      ansible.builtin.fail:
        msg: "{{ __valkey_move.errors | join('\n') }}"
      run_once: true
      when: __valkey_move.errors | length > 0

    - name: Say what to expect
      ansible.builtin.debug:
        msg: "{{ __valkey_move.warnings }}"
      run_once: true
      when: __valkey_move.warnings | length > 0

    - name: Take the step
      ansible.builtin.include_tasks:
        file: transport/{{ __valkey_action.do }}.yml
        apply:
          any_errors_fatal: true
      loop: "{{ [] if ansible_check_mode else __valkey_move.actions }}"
      loop_control:
        loop_var: __valkey_action
        label: "{{ __valkey_action.do }}"

    - name: Sum up
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: summary
      vars:
        __valkey_predicts: "{{ __valkey_move.actions | length > 0 }}"
        __valkey_result:
          playbook: enable_tls
          step: "{{ __valkey_declared.inputs.step }}"
          summary: "{{ __valkey_move.summary }}"
