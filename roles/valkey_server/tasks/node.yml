---
- name: Keep the directories, the service and the reserved accounts
  keyfleet.valkey.valkey_node:
    login_unix_socket: "{{ __valkey_fleet_instance.unix_socket }}"
    instance: "{{ __valkey_declared.instance }}"
    kind: "{{ __valkey_fleet_instance.kind }}"
    config_file: "{{ __valkey_fleet_instance.config_file }}"
    acl_file: "{{ __valkey_fleet_instance.acl_file }}"
    data_dir: "{{ __valkey_fleet_instance.data_dir }}"
    log_file: "{{ __valkey_fleet_instance.log_file }}"
    owner: "{{ __valkey_declared.user }}"
    group: "{{ __valkey_declared.group }}"
    bin_dir: "{{ __valkey_declared.bin_dir }}"
    service: "{{ __valkey_fleet_instance.services }}"
    lock_default: "{{ __valkey_fleet_instance.lock_default }}"
    record: "{{ __valkey_record | default(__valkey_declared.record) }}"
    accounts: >-
      {{ __valkey_fleet_access.accounts | selectattr('name', 'in', __valkey_names) if __valkey_names is defined
         else __valkey_fleet_access.accounts }}
    revoked_hashes: "{{ __valkey_fleet_access.revoked_hashes }}"
    operator_step: "{{ __valkey_operator_step | default(omit) }}"
  become: true
  loop: "{{ __valkey_kinds }}"
  loop_control:
    loop_var: __valkey_kind
