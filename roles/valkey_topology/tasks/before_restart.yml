---
- name: Prepare for the restart
  ansible.builtin.include_tasks: give_way/{{ __valkey_topology_way }}.yml
  when: __valkey_topology_way is not none
