---
# A package enables its service. After a run that stopped, a reboot would then start it without a password.
- name: Keep the packages from enabling their services
  ansible.builtin.lineinfile:
    path: "{{ __valkey_server_preset }}"
    line: disable valkey*
    create: true
    mode: "0644"
  become: true

- name: Install packages with apt
  ansible.builtin.apt:
    name: "{{ __valkey_fleet_todo.packages.names }}"
    update_cache: true
    install_recommends: false
    # No service starts or restarts by itself: the stock one has no password.
    policy_rc_d: 101
  become: true

- name: Lift that again
  ansible.builtin.file:
    path: "{{ __valkey_server_preset }}"
    state: absent
  become: true

# For a packaging that does not ask systemd's presets.
- name: Disable stock services that no instance uses
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: false
  become: true
  loop: "{{ __valkey_fleet_todo.packages.unused_services }}"
