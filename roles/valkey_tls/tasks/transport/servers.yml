---
- name: Move the data servers
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_declared.instances.server.login }}"
    keyfleet.valkey.valkey_transport: "{{ __valkey_action.hosts[inventory_hostname] | default({}) }}"
  keyfleet.valkey.valkey_transport:
    path: "{{ __valkey_declared.instances.server.config_file }}"
    content: "{{ __valkey_tls_directives if __valkey_action.opens else omit }}"
    optional: "{{ (__valkey_declared | keyfleet.valkey.config_options('server')).optional if __valkey_action.opens else omit }}"
  vars:
    __valkey_opening: "{{ __valkey_declared | keyfleet.valkey.at_stage('server', 'added') }}"
  become: true
  register: __valkey_moved
  when: inventory_hostname in __valkey_action.hosts

- name: Say how closely the cluster's nodes switched
  ansible.builtin.debug:
    msg: "{{ __valkey_flip }}"
  vars:
    __valkey_flip: "{{ ansible_play_batch | map('extract', hostvars, '__valkey_moved') | keyfleet.valkey.describe_flip }}"
  run_once: true
  when: __valkey_flip is not none
