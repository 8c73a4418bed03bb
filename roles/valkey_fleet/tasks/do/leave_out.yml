---
- name: "{{ __valkey_action.title }}"
  ansible.builtin.meta: end_host
  when: inventory_hostname in __valkey_action.hosts
