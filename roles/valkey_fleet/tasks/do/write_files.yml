---
- name: Prepare the files
  keyfleet.valkey.valkey_plan:
    action: "{{ __valkey_action.data | string }}"
  run_once: true
  no_log: true
  register: __valkey_output

# Reports are no change to the fleet, and a run in check mode needs them as much as any.
- name: Write the files
  delegate_to: "{{ __valkey_action.host }}"
  run_once: true
  check_mode: "{{ ansible_check_mode and __valkey_action.secret }}"
  diff: false
  vars:
    ansible_become: "{{ __valkey_action.become }}"
  block:
    - name: Create the output directory
      ansible.builtin.file:
        path: "{{ __valkey_output.directory }}"
        state: directory
        mode: u+rwx
      register: __valkey_written
      changed_when: __valkey_action.secret and __valkey_written is changed

    - name: "{{ __valkey_action.title }}"
      ansible.builtin.copy:
        dest: "{{ __valkey_path }}"
        content: "{{ __valkey_output.files[__valkey_path].content | string }}"
        mode: "{{ __valkey_output.files[__valkey_path].mode }}"
      loop: "{{ __valkey_output.files | list }}"
      loop_control:
        loop_var: __valkey_path
      no_log: "{{ __valkey_action.secret }}"
      register: __valkey_written
      changed_when: __valkey_action.secret and __valkey_written is changed
