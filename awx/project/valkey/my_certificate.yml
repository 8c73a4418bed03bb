---
- name: Check who asks
  hosts: localhost:all
  gather_facts: false
  strategy: linear
  tasks:
    - name: Check the launch
      run_once: true
      block:
        # A workflow can pass any variable, a schedule has no user, and a relaunch can hold another person's request.
        - name: Refuse unless a person launched this template
          ansible.builtin.fail:
            msg: Launch this template yourself. It issues nothing in a workflow, on a schedule or on a relaunch.
          when: awx_job_launch_type | default('') != 'manual' or awx_user_name | default('') == ''

        # Extra variables, even empty ones, would beat those that are given to issue_client below.
        - name: Refuse a user that was chosen from outside
          ansible.builtin.fail:
            msg: >-
              This template takes the user from AWX's login. Remove valkey_acl_username and valkey_client_login from its
              variables, its survey and the inventory.
          when: valkey_acl_username is defined or valkey_client_login is defined

        - name: Refuse a person who is not listed
          ansible.builtin.fail:
            msg: "'{{ awx_user_name }}' is not in keyfleet_login_names. Ask an administrator to add it."
          when: keyfleet_login_names is truthy and keyfleet_login_names.get(awx_user_name) is falsy

        - name: Refuse a long life
          ansible.builtin.fail:
            msg: valkey_client_hours is not valid. Give it a whole number from 1 to {{ keyfleet_login_max_hours }}.
          when: not 1 <= valkey_client_hours | default(0) | int <= keyfleet_login_max_hours | int

- name: Check the request
  ansible.builtin.import_playbook: _request.yml

- name: Prepare the job
  ansible.builtin.import_playbook: _job.yml

- name: Run issue_client for that person
  ansible.builtin.import_playbook: keyfleet.valkey.issue_client
  vars:
    valkey_acl_username: "{{ keyfleet_login_prefix }}{{ keyfleet_login_names.get(awx_user_name, awx_user_name) }}"
    valkey_client_login: true
    # The result is the artifact. A directory that the inventory names may hold another client's files.
    valkey_output_dir: ""
    valkey_output_host: ""
    valkey_output_become: false
