---
- name: Judge the fleet from outside
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the scenario's tests, which build on each other
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - pytest
          - --exitfirst
          - --verbose
          - -m
          - "{{ 'not long' if lookup('ansible.builtin.env', 'KEYFLEET_SHORT') else '' }}"
          - --durations=5
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
        chdir: "{{ playbook_dir }}/../.."
      changed_when: false
      register: tests

    - name: Show the results
      ansible.builtin.debug:
        var: tests.stdout
