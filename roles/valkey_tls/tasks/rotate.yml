---
- name: Rotate the CA
  vars:
    __valkey_only: [tls]
    __valkey_rotating: fresh
    __valkey_peers: "{{ __valkey_fleet_declarations | keyfleet.valkey.fleet_peers }}"
  block:
    - name: Declare and survey
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: gather
        public: true

    - name: Wake
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: wake
      when: __valkey_declared.inputs.step != 'status'

    - name: Judge the rotation
      ansible.builtin.set_fact:
        __valkey_rotation: >-
          {{ __valkey_fleet_declarations | keyfleet.valkey.judge_ca_rotation(
               __valkey_fleet_surveys,
               members=groups[__valkey_declared.fleet.name],
               store=__valkey_store,
               check_mode=ansible_check_mode) }}
      run_once: true
      # It holds the summary, which must not be read before it is true.
      no_log: true

    - name: Refuse the step
      ansible.builtin.fail:
        msg: "{{ __valkey_rotation.errors | join('\n') }}"
      run_once: true
      when: __valkey_rotation.errors | length > 0

    - name: Take the step
      ansible.builtin.include_tasks: rotation/{{ __valkey_action.do }}.yml
      loop: "{{ [] if ansible_check_mode else __valkey_rotation.actions }}"
      loop_control:
        loop_var: __valkey_action
        label: "{{ __valkey_action.do }}"

    - name: Sum up
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: summary
      vars:
        __valkey_predicts: "{{ __valkey_rotation.actions | length > 0 }}"
        __valkey_result:
          playbook: rotate_ca
          step: "{{ __valkey_declared.inputs.step }}"
          summary: "{{ __valkey_rotation.summary }}"
