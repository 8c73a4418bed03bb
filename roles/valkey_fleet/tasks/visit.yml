---
- name: Survey the node
  keyfleet.valkey.valkey_info:
    first_login_user: "{{ __valkey_declared.first_login.user }}"
    first_login_password: "{{ __valkey_declared.first_login.password }}"
    path: "{{ __valkey_fleet_instance.config_file }}"
    service: "{{ __valkey_fleet_instance.services }}"
    node_dir: "{{ __valkey_fleet_instance.node_dir }}"
    tls_dir: "{{ __valkey_declared.tls.dir }}"
    tls_name: "{{ __valkey_declared.address }}"
    bin_dir: "{{ __valkey_declared.bin_dir }}"
    owner: "{{ __valkey_declared.user }}"
    group: "{{ __valkey_declared.group }}"
    settings: [dir, dbfilename, append*, save, aclfile, replicaof, cluster-enabled, tls-*-file]
    users: "{{ ['*'] if __valkey_declared.only_looks is defined else [] }}"
    connections: [default]
    peers: "{{ __valkey_peers | default(__valkey_declared | keyfleet.valkey.upstream_peers) if __valkey_kind == 'server' else [] }}"
    probe_dir: "{{ __valkey_declared.tls.next_dir if __valkey_rotating is defined else omit }}"
    rehearse: >-
      {{ omit if __valkey_unrehearsed is defined else __valkey_declared | keyfleet.valkey.rehearsal(
           access=__valkey_fleet_access,
           kind=__valkey_kind,
           store=__valkey_store,
           tls_directives=lookup('ansible.builtin.template', __valkey_tls_template, template_vars={
             'host': __valkey_declared, 'kind': __valkey_kind, 'files': __valkey_declared.tls.links})) }}
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  loop: "{{ __valkey_declared.instances | list }}"
  loop_control:
    loop_var: __valkey_kind
  register: __valkey_survey
