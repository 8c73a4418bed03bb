---
- name: Remove the staged certificate
  ansible.builtin.file:
    path: "{{ __valkey_declared.tls.next_dir }}"
    state: absent
  become: true
