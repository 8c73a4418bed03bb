---
- name: Install packages
  ansible.builtin.include_tasks: install_{{ __valkey_fleet_todo.packages.manager }}.yml
  when: __valkey_fleet_todo.packages.names | length > 0

- name: Create the server's account
  ansible.builtin.include_tasks: account.yml
  when: __valkey_fleet_todo.account

- name: Stop an instance that holds nothing, to set it up anew
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: stopped
  become: true
  loop: "{{ __valkey_fleet_todo.instances.values() | selectattr('stop') | map(attribute='service') }}"

- name: Set up the node
  ansible.builtin.import_tasks: node.yml
  vars:
    __valkey_kinds: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.node') | map(attribute='key') }}"

- name: Set the directives
  ansible.builtin.import_tasks: settings.yml
  vars:
    __valkey_overrides: "{{ __valkey_fleet_todo.settings.until_started }}"
  when: __valkey_fleet_todo.settings.needed
