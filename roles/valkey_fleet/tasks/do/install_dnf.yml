---
- name: Install packages with dnf
  ansible.builtin.dnf:
    name: "{{ __valkey_action.packages }}"
  become: true
  when: inventory_hostname in __valkey_action.hosts and __valkey_action.packages | length > 0
