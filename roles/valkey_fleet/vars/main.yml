---
# The roles that will act on the plan. A role that is used alone narrows this to itself.
__valkey_fleet_roles: "{{ __valkey_only | default(['server', 'tls', 'acl']) }}"
__valkey_fleet_declarations: "{{ ansible_play_batch | map('extract', hostvars, '__valkey_declared') }}"

# Shorthands for all roles: this host's part of the plan, and the instance that a task file is about.
__valkey_todo: "{{ __valkey_plan.hosts[inventory_hostname] }}"
__valkey_instance: "{{ __valkey_declared.instances[__valkey_kind | default('server')] }}"
