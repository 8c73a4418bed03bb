---
# The wait that follows ends, and quotes the server's log. systemd's would do neither.
- name: Start and enable the service
  ansible.builtin.systemd_service:
    name: "{{ __valkey_node.service | default(__valkey_todo.instances[__valkey_instance.kind].service) }}"
    state: "{{ omit if __valkey_todo.instances[__valkey_instance.kind].was_serving else 'started' }}"
    enabled: true
    no_block: true
  become: true

- name: Wait until it serves
  keyfleet.valkey.valkey_info:
    path: "{{ __valkey_instance.config_file }}"
    service: "{{ __valkey_instance.services }}"
    settings: []
    users: []
    wait:
      seconds: "{{ __valkey_declared.fleet.timeout }}"
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_instance.login }}"
  become: true

- name: Turn the append-only file on, now that the snapshot is loaded
  ansible.builtin.import_tasks: settings.yml
  when: __valkey_instance.kind == 'server' and 'appendonly' in __valkey_todo.settings.until_started
