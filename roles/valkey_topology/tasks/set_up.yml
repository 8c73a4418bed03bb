---
- name: Start the Sentinel
  ansible.builtin.include_tasks: start_sentinel.yml
  when: __valkey_fleet_todo.topology.start_sentinel and not ansible_check_mode

- name: Shake hands
  ansible.builtin.import_tasks: shake.yml
  vars:
    __valkey_targets: "{{ [] if ansible_check_mode else __valkey_fleet_todo.topology.peers }}"

- name: Try the upstream
  ansible.builtin.include_tasks: upstream.yml
  when: __valkey_declared.topology.upstream is not none and __valkey_fleet_todo.topology.peers | length > 0 and not ansible_check_mode

- name: Set the logins to peers
  ansible.builtin.import_tasks: logins.yml
  vars:
    __valkey_kinds: "{{ __valkey_fleet_todo.topology.links if __valkey_fleet_todo.apply.topology else [] }}"

- name: Join and prove
  ansible.builtin.include_tasks: join.yml
  when: not ansible_check_mode
