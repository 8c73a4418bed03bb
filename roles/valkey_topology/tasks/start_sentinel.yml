---
- name: Write its directives
  ansible.builtin.import_tasks: sentinel_file.yml
  vars:
    __valkey_owner: "{{ __valkey_declared }}"
  when: not __valkey_fleet_todo.instances.sentinel.stays_up

- name: Start it
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: start_instance
  vars:
    __valkey_starting: sentinel

- name: Set its users
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: users
  vars:
    __valkey_kinds: [sentinel]
