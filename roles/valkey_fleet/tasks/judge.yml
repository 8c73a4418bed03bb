---
- name: Judge the fleet
  ansible.builtin.set_fact:
    __valkey_plan: >-
      {{ __valkey_fleet_declarations | keyfleet.valkey.judge(
           __valkey_fleet_surveys,
           members=groups[__valkey_declared.fleet.name],
           lost=ansible_play_hosts_all | difference(ansible_play_hosts + __valkey_declared.fleet.absent),
           store=__valkey_store,
           secrets={'missing': __valkey_secrets.missing, 'changed': __valkey_secrets.changed},
           platforms=__valkey_server_platforms,
           roles=__valkey_fleet_roles,
           check_mode=ansible_check_mode,
           restart=__valkey_restart | default(none),
           rotating=__valkey_rotating | default(none)) }}
  run_once: true

- name: Refuse to go on
  ansible.builtin.fail:
    msg: "{{ __valkey_plan.errors | join('\n') }}"
  run_once: true
  when: __valkey_plan.errors | length > 0
