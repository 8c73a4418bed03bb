---
- name: Create the test hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the container engine
      ansible.builtin.command:
        argv: "{{ [ansible_playbook_python, '-m', 'tools.hosts', 'up', scenario, machine_count] + options }}"
        chdir: "{{ playbook_dir }}/../.."
      vars:
        scenario: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_NAME') }}"
        options: "{{ machine_options | default([]) }}"
      changed_when: true
