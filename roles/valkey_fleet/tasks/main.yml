---
- name: Declare
  ansible.builtin.import_tasks: declare.yml

- name: Leave out hosts that are known to be dead
  ansible.builtin.include_tasks: leave_out.yml
  when: inventory_hostname in __valkey_declared.fleet.absent

- name: Read the store
  ansible.builtin.import_tasks: read_store.yml

- name: Survey and judge
  ansible.builtin.import_tasks: survey.yml

- name: Show what will be done
  ansible.builtin.debug:
    msg: "{{ __valkey_todo.steps }}"
  changed_when: ansible_check_mode
  when: __valkey_todo.steps | length > 0

- name: Write the store
  ansible.builtin.include_tasks: write_store.yml
  run_once: true
  when: __valkey_plan.write_store
