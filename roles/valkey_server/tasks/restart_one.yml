---
- name: Restart {{ __valkey_turn.host }}
  delegate_to: "{{ __valkey_turn.host }}"
  become: true
  vars:
    __valkey_target: "{{ hostvars[__valkey_turn.host].__valkey_declared.instances[__valkey_turn.kind] }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_target.login }}"
    keyfleet.valkey.valkey_info:
      path: "{{ __valkey_target.config_file }}"
      service: "{{ __valkey_target.services }}"
      settings: []
      users: []
  block:
    - name: Wait until it may stop
      keyfleet.valkey.valkey_info:
        wait:
          seconds: "{{ __valkey_declared.fleet.timeout }}"
          healthy: true
      register: __valkey_before

    - name: Restart the service
      ansible.builtin.systemd_service:
        name: "{{ __valkey_before.service.name }}"
        state: restarted
        no_block: true

    - name: Wait until it is back
      keyfleet.valkey.valkey_info:
        wait:
          seconds: "{{ __valkey_declared.fleet.timeout }}"
          replaces: "{{ __valkey_before.server.run_id }}"
          healthy: true
