---
# Before ansible-core 2.19, the file can import others only if its name comes from a loop.
- name: "{{ __valkey_action.title }}"
  ansible.builtin.include_tasks:
    file: "{{ __valkey_client_file }}"
    apply:
      become: true
      delegate_to: "{{ valkey_delivery.host }}"
      run_once: true
      any_errors_fatal: true
      ignore_errors: false
  loop: "{{ [__valkey_action.tasks] }}"
  loop_control:
    loop_var: __valkey_client_file
  vars:
    valkey_delivery: "{{ __valkey_action.delivery }}"
