---
- name: Tell the collection about this job
  hosts: "{{ valkey_target | default('valkey', true) }}"
  gather_facts: false
  strategy: linear
  tasks:
    # A slice's inventory looks like a whole fleet. Its one mark is a workflow that has the job template's own name.
    - name: Count a slice as a partial run
      ansible.builtin.set_fact:
        valkey_fleet_partial: true
      run_once: true
      when: awx_workflow_job_name is defined and awx_workflow_job_name == awx_job_template_name

    # AWX keeps a job's inventory outside the project, so a relative valkey_fleet_store would miss it.
    - name: Find a store that is committed to the project
      ansible.builtin.set_fact:
        valkey_fleet_store: "{{ [playbook_dir | dirname, keyfleet_project_store] | path_join }}"
      run_once: true
      when: keyfleet_project_store is defined
