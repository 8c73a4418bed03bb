---
- name: Show what will be done
  ansible.builtin.debug:
    msg: "{{ __valkey_fleet_todo.steps }}"
  changed_when: ansible_check_mode
  when: __valkey_fleet_todo.steps | length > 0

- name: Try the passwords that are about to go
  ansible.builtin.include_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: try_retiring
  when: __valkey_plan.retires

- name: Write the store
  ansible.builtin.include_tasks: write_store.yml
  when: __valkey_plan.store.ca or __valkey_plan.store.secrets
