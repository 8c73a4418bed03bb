---
# An open link would go on working with a wrong password. With no user to look at, this only logs in.
- name: Prove the login to the upstream
  module_defaults:
    group/keyfleet.valkey.valkey: {}
  keyfleet.valkey.valkey_acl_rotation:
    login_host: "{{ __valkey_declared.topology.upstream.host }}"
    login_port: "{{ __valkey_declared.topology.upstream.port }}"
    login_user: "{{ __valkey_declared.topology.upstream.user }}"
    login_password: "{{ __valkey_declared.topology.upstream.password }}"
    ca_cert: "{{ __valkey_files.trust }}"
    client_cert: "{{ __valkey_files.client_certificate or __valkey_files.certificate }}"
    client_key: "{{ __valkey_files.client_key or __valkey_files.key }}"
    validate_certs: "{{ __valkey_handshakes.peers[0].name_matches }}"
    users: []
  vars:
    __valkey_files: "{{ __valkey_survey.results[0].tls_files.files }}"
  become: true
  any_errors_fatal: true
