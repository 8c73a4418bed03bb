---
# awx.awx finds the server and its token in CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN.
- name: Define a Valkey fleet's jobs in AWX
  hosts: localhost
  gather_facts: false
  vars_files:
    - settings.yml
    - definitions/credential_types.yml
    - definitions/questions.yml
    - definitions/job_templates.yml
    - definitions/workflows.yml
    - definitions/schedules.yml
  tasks:
    - name: Define the credential types
      awx.awx.credential_type:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        kind: cloud
        inputs:
          fields: "{{ item.fields }}"
          required: "{{ item.required }}"
        injectors:
          extra_vars: "{{ item.variables }}"
      loop: "{{ __keyfleet_credential_types }}"
      loop_control:
        label: "{{ item.name }}"
      tags: credential_types

    - name: Check the settings
      ansible.builtin.assert:
        that:
          - keyfleet_organization is truthy and keyfleet_project is truthy and keyfleet_inventory is truthy
          - keyfleet_template_vars.keys() is subset(__keyfleet_job_templates.keys())
        fail_msg: >-
          Set keyfleet_organization, keyfleet_project and keyfleet_inventory. The keys of keyfleet_template_vars must be
          among {{ __keyfleet_job_templates | join(', ') }}.
        quiet: true

    - name: Check the prefix and the approvals' hours
      ansible.builtin.assert:
        that:
          - keyfleet_name_prefix is truthy
          - keyfleet_approval_hours | string is match('[0-9]{1,5}$')
        fail_msg: Give keyfleet_name_prefix a text, and keyfleet_approval_hours a whole number from 0 to 99999.
        quiet: true

    # This action and the next are in action_plugins/, beside this playbook.
    - name: Make the surveys
      keyfleet_surveys:
        questions: "{{ __keyfleet_questions }}"
        templates: "{{ __keyfleet_job_templates }}"
        workflows: "{{ __keyfleet_workflows }}"
        template_vars: "{{ keyfleet_template_vars }}"
        fleet: "{{ keyfleet_fleet }}"
      register: __keyfleet_surveys

    - name: Find the inventory and the credentials, and check whose templates have these names
      keyfleet_objects:
        organization: "{{ keyfleet_organization }}"
        inventory: "{{ keyfleet_inventory }}"
        credentials: "{{ keyfleet_credentials }}"
        fleet: "{{ keyfleet_fleet }}"
        prefix: "{{ keyfleet_name_prefix }}"
        templates: "{{ __keyfleet_job_templates | list }}"
        take_over: "{{ keyfleet_take_over | bool }}"
      register: __keyfleet_ids

    - name: Define the job templates
      awx.awx.job_template:
        name: "{{ keyfleet_name_prefix }}: {{ item.key }}"
        description: "{{ item.value.description }}"
        organization: "{{ keyfleet_organization }}"
        project: "{{ keyfleet_project }}"
        inventory: "{{ __keyfleet_ids.inventory | string }}"
        execution_environment: "{{ keyfleet_execution_environment | default(omit, true) }}"
        credentials: "{{ __keyfleet_ids.credentials | map('string') | list }}"
        playbook: valkey/{{ item.value.playbook | default(item.key) }}.yml
        job_type: run
        extra_vars: >-
          {{ keyfleet_template_vars[item.key] | default({})
             | combine(item.value.variables | default({}), {'valkey_target': keyfleet_fleet}) }}
        survey_enabled: true
        survey_spec: "{{ __keyfleet_surveys.templates[item.key] }}"
        job_slice_count: "{{ item.value.slices | default(1) | int }}"
        allow_simultaneous: "{{ item.value.simultaneous | default(false) }}"
        use_fact_cache: false
        # Check mode is the one prompt that can only narrow a job. The others are named, to undo a change made by hand.
        ask_job_type_on_launch: "{{ item.value.offer_check | default(false) }}"
        ask_credential_on_launch: false
        ask_diff_mode_on_launch: false
        ask_execution_environment_on_launch: false
        ask_forks_on_launch: false
        ask_instance_groups_on_launch: false
        ask_inventory_on_launch: false
        ask_job_slice_count_on_launch: false
        ask_labels_on_launch: false
        ask_limit_on_launch: false
        ask_scm_branch_on_launch: false
        ask_skip_tags_on_launch: false
        ask_tags_on_launch: false
        ask_timeout_on_launch: false
        ask_variables_on_launch: false
        ask_verbosity_on_launch: false
      loop: "{{ __keyfleet_job_templates | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Define the workflows
      awx.awx.workflow_job_template:
        name: "{{ keyfleet_name_prefix }}: {{ item.template }} with approval"
        description: "{{ item.description }}"
        organization: "{{ keyfleet_organization }}"
        extra_vars: {}
        survey_enabled: true
        survey_spec: "{{ __keyfleet_surveys.workflows[item.template] }}"
        allow_simultaneous: false
        ask_inventory_on_launch: false
        ask_labels_on_launch: false
        ask_limit_on_launch: false
        ask_scm_branch_on_launch: false
        ask_skip_tags_on_launch: false
        ask_tags_on_launch: false
        ask_variables_on_launch: false
      loop: "{{ __keyfleet_workflows }}"
      loop_control:
        label: "{{ item.template }}"

    # AWX starts a workflow node that has no parent at launch. So each node is linked first, and then given its job.
    - name: Define the workflows' nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ keyfleet_name_prefix }}: {{ item.0.template }} with approval"
        organization: "{{ keyfleet_organization }}"
        identifier: "{{ item.1.id }}"
        approval_node: >-
          {{ {'name': item.1.approval, 'timeout': keyfleet_approval_hours | int * 3600}
             if 'approval' in item.1 else omit }}
        # The module refuses a node that has neither a template nor a list of links.
        always_nodes: "{{ omit if 'approval' in item.1 else [] }}"
      loop: &nodes "{{ __keyfleet_workflows | subelements('nodes') }}"
      loop_control: &node_label
        label: "{{ item.0.template }} {{ item.1.id }}"

    - name: Link the nodes, and give each its step
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ keyfleet_name_prefix }}: {{ item.0.template }} with approval"
        organization: "{{ keyfleet_organization }}"
        identifier: "{{ item.1.id }}"
        lookup_organization: "{{ keyfleet_organization }}"
        unified_job_template: "{{ omit if 'approval' in item.1 else keyfleet_name_prefix ~ ': ' ~ item.0.template }}"
        extra_data: "{{ omit if 'approval' in item.1 else {'valkey_step': item.1.id} }}"
        success_nodes: "{{ [item.1.then] if 'then' in item.1 else [] }}"
        failure_nodes: []
        always_nodes: []
      loop: *nodes
      loop_control: *node_label

    - name: Define the schedules
      awx.awx.schedule:
        name: "{{ keyfleet_name_prefix }}: {{ item.template }}"
        organization: "{{ keyfleet_organization }}"
        unified_job_template: "{{ keyfleet_name_prefix }}: {{ item.template }}"
        rrule: "{{ item.rrule }}"
      loop: "{{ __keyfleet_schedules }}"
      loop_control:
        label: "{{ item.template }}"
