---
- name: Leave out hosts that are absent, or whose variables are not valid without facts
  ansible.builtin.meta: end_host
  when: inventory_hostname in __valkey_action.hosts
