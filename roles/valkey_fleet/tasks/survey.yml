---
- name: Survey the node
  keyfleet.valkey.valkey_info:
    login_unix_socket: "{{ __valkey_instance.login.login_unix_socket }}"
    login_user: "{{ __valkey_instance.login.login_user }}"
    login_password_file: "{{ __valkey_instance.login.login_password_file }}"
    path: "{{ __valkey_instance.config_file }}"
    service: "{{ __valkey_instance.services }}"
    node_dir: "{{ __valkey_instance.node_dir }}"
    tls_dir: "{{ __valkey_declared.tls.dir }}"
    tls_name: "{{ __valkey_declared.address }}"
    bin_dir: "{{ __valkey_declared.bin_dir }}"
    owner: "{{ __valkey_declared.user }}"
    group: "{{ __valkey_declared.group }}"
    settings: [dir, aclfile, appendonly, save, cluster-enabled, tls-*-file]
    users: []
    rehearse: >-
      {{ __valkey_declared | keyfleet.valkey.rehearsal(
           kind=__valkey_kind,
           trust=__valkey_store.trust | default(none),
           tls_directives=lookup('ansible.builtin.template', __valkey_tls_template,
                                 template_vars={'kind': __valkey_kind, 'files': __valkey_declared.tls.links})) }}
  become: true
  loop: "{{ __valkey_declared.instances | list }}"
  loop_control:
    loop_var: __valkey_kind
  register: __valkey_survey

- name: Judge the fleet
  ansible.builtin.set_fact:
    __valkey_plan: >-
      {{ __valkey_fleet_declarations | keyfleet.valkey.judge(
           ansible_play_batch | map('extract', hostvars, ['__valkey_survey', 'results']),
           members=groups[__valkey_declared.fleet.name],
           lost=ansible_play_hosts_all | difference(ansible_play_hosts + __valkey_declared.fleet.absent),
           store=__valkey_store,
           platforms=__valkey_server_platforms,
           roles=__valkey_fleet_roles,
           check_mode=ansible_check_mode,
           restart=__valkey_restart_all | default(false)) }}
  run_once: true

- name: Refuse to go on
  ansible.builtin.fail:
    msg: "{{ __valkey_plan.errors | join('\n') }}"
  run_once: true
  when: __valkey_plan.errors | length > 0
