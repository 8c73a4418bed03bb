---
# Hosts that share a machine would race for its account files.
- name: Create the group
  ansible.builtin.group:
    name: "{{ __valkey_declared.group }}"
    system: true
  become: true
  throttle: 1

- name: Create the user
  ansible.builtin.user:
    name: "{{ __valkey_declared.user }}"
    group: "{{ __valkey_declared.group }}"
    system: true
    home: /nonexistent
    create_home: false
    shell: /usr/sbin/nologin
  become: true
  throttle: 1
