---
- name: Install packages with apt
  ansible.builtin.apt:
    name: "{{ __valkey_fleet_todo.packages.names }}"
    update_cache: true
    install_recommends: false
    # No service starts or restarts by itself: the stock one has no password.
    policy_rc_d: 101
  become: true

- name: Disable stock services that no instance uses
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: false
  become: true
  loop: "{{ __valkey_fleet_todo.packages.unused_services }}"
