---
- name: Hand the new password over
  delegate_to: "{{ __valkey_declared.output.host }}"
  run_once: true
  vars:
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.output.become }}"
  block:
    - name: Create the output directory
      ansible.builtin.file:
        path: "{{ __valkey_declared.output.path }}"
        state: directory
        mode: u+rwx

    - name: Write the password
      ansible.builtin.copy:
        dest: "{{ __valkey_action.path }}"
        content: "{{ __valkey_secrets.passwords[__valkey_step.name] }}"
        mode: "0600"
      diff: false
      no_log: true
