---
- name: Install packages
  become: true
  when: inventory_hostname in __valkey_action.hosts
  vars:
    __valkey_preset: /run/systemd/system-preset/00-keyfleet.preset
  block:
    # A package enables its service. After a run that stopped, a reboot would then start it without a password.
    - name: Keep the packages from enabling their services
      ansible.builtin.lineinfile:
        path: "{{ __valkey_preset }}"
        line: disable valkey*
        create: true
        mode: "0644"

    - name: Install packages with apt
      ansible.builtin.apt:
        name: "{{ __valkey_action.packages }}"
        # The question for the packages' versions has just done that, and may fail where this must not.
        update_cache: false
        install_recommends: false
        # No service starts or restarts by itself: the stock one has no password.
        policy_rc_d: 101
      when: __valkey_action.packages | length > 0

    # For a packaging that does not ask systemd's presets.
    - name: Disable stock services that no instance uses
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        enabled: false
      loop: "{{ __valkey_action.unused_services }}"
  always:
    - name: Remove the preset
      ansible.builtin.file:
        path: "{{ __valkey_preset }}"
        state: absent
