---
- name: Stop an instance that nothing uses, to take it over
  ansible.builtin.systemd_service:
    name: "{{ __valkey_todo.instances[__valkey_instance.kind].service }}"
    state: stopped
  become: true
  when: __valkey_todo.instances[__valkey_instance.kind].stop

- name: Keep the directories, the service and the operator account
  keyfleet.valkey.valkey_node:
    login_unix_socket: "{{ __valkey_instance.unix_socket }}"
    instance: "{{ __valkey_declared.instance }}"
    kind: "{{ __valkey_instance.kind }}"
    config_file: "{{ __valkey_instance.config_file }}"
    acl_file: "{{ __valkey_instance.acl_file }}"
    data_dir: "{{ __valkey_instance.data_dir }}"
    log_file: "{{ __valkey_instance.log_file }}"
    owner: "{{ __valkey_declared.user }}"
    group: "{{ __valkey_declared.group }}"
    bin_dir: "{{ __valkey_declared.bin_dir }}"
    service: "{{ __valkey_instance.services }}"
    lock_default: "{{ __valkey_declared.default_user == 'locked' }}"
    record: "{{ __valkey_declared.record }}"
  become: true
  register: __valkey_node
  when: __valkey_todo.instances[__valkey_instance.kind].node
