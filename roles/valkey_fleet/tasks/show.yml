---
- name: Show what will be done
  ansible.builtin.debug:
    msg: "{{ __valkey_fleet_todo.steps }}"
  changed_when: ansible_check_mode
  when: __valkey_fleet_todo.steps | length > 0
