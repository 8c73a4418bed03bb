---
- name: Start it
  ansible.builtin.import_tasks: service.yml

- name: Finish the start
  when: not __valkey_fleet_instance_todo.stays_up
  block:
    - name: Create the accounts of its peers
      ansible.builtin.import_tasks: node.yml
      vars:
        __valkey_kinds: "{{ [__valkey_starting | default('server')] if __valkey_declared.accounts else [] }}"

    - name: Turn the append-only file on or off, now that the data is loaded
      ansible.builtin.import_tasks: settings.yml
      when: __valkey_fleet_instance.kind == 'server' and 'appendonly' in __valkey_fleet_todo.settings.until_started
