---
- name: Keep the node's key and certificate
  ansible.builtin.import_tasks: certificate.yml

- name: Set the TLS directives
  module_defaults:
    group/keyfleet.valkey.valkey: {}
    keyfleet.valkey.valkey_config: "{{ __valkey_declared | keyfleet.valkey.config_options('server') }}"
  keyfleet.valkey.valkey_config:
    content: "{{ __valkey_tls_directives }}"
    settings: "{{ __valkey_tls_settings if __valkey_fleet_todo.settings.with_tls else {} }}"
  become: true
  # Check mode cannot know the files that it did not write.
  when: not (ansible_check_mode and __valkey_fleet_todo.tls.files)
