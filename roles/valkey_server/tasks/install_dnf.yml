---
- name: Install packages with dnf
  ansible.builtin.dnf:
    name: "{{ __valkey_todo.packages.names }}"
  become: true
