---
- name: Tell the collection about this job
  hosts: "{{ 'valkey' if valkey_target | default(omit, true) == omit else valkey_target }}"
  gather_facts: false
  strategy: linear
  tasks:
    # AWX keeps a job's inventory outside the project, so a relative valkey_fleet_store would miss it.
    - name: Find a store that is committed to the project
      ansible.builtin.set_fact:
        valkey_fleet_store: "{{ [playbook_dir | dirname, keyfleet_project_store] | path_join }}"
      run_once: true
      tags: [always]
      when: keyfleet_project_store is defined
