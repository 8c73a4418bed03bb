---
- name: Start the Sentinel
  ansible.builtin.include_tasks: start_sentinel.yml
  when: __valkey_fleet_todo.topology.start_sentinel and not ansible_check_mode

- name: Set the logins to peers
  ansible.builtin.import_tasks: logins.yml
  vars:
    __valkey_kinds: "{{ __valkey_fleet_todo.topology.links if __valkey_fleet_todo.apply.topology else [] }}"

- name: Join and prove
  ansible.builtin.include_tasks: join.yml
  when: not ansible_check_mode
