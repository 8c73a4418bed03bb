---
- name: Install packages
  ansible.builtin.include_tasks: install_{{ __valkey_fleet_todo.packages.manager }}.yml
  when: __valkey_fleet_todo.packages.names | length > 0

- name: Create the server's account
  ansible.builtin.include_tasks: account.yml
  when: __valkey_fleet_todo.account

- name: Set up the node
  ansible.builtin.import_tasks: node.yml
  vars:
    __valkey_kinds: "{{ __valkey_fleet_todo.instances | dict2items | selectattr('value.node') | map(attribute='key') }}"
    __valkey_stop: "{{ __valkey_fleet_instance_todo.stop }}"

- name: Set the directives
  ansible.builtin.import_tasks: settings.yml
  vars:
    __valkey_overrides: "{{ __valkey_fleet_todo.settings.until_started }}"
  when: __valkey_fleet_todo.settings.needed
