---
- name: Install packages with dnf
  ansible.builtin.dnf:
    name: "{{ __valkey_fleet_todo.packages.names }}"
  become: true
