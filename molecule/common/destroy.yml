---
- name: Destroy the test hosts
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Run the container engine
      ansible.builtin.command:
        argv:
          - "{{ ansible_playbook_python }}"
          - -m
          - tools.hosts
          - down
          - "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_NAME') }}"
        chdir: "{{ playbook_dir }}/../.."
      changed_when: true
