---
# The roles that will act on the plan. A role that is used alone narrows this to itself.
__valkey_fleet_roles: "{{ __valkey_only | default(['server', 'tls', 'acl', 'topology']) }}"
__valkey_fleet_declarations: "{{ ansible_play_batch | map('extract', hostvars, '__valkey_declared') }}"
__valkey_fleet_surveys: "{{ ansible_play_batch | map('extract', hostvars, ['__valkey_survey', 'results']) }}"
__valkey_fleet_has_work: "{{ __valkey_plan.unproved | length > 0 or __valkey_plan.store.ca or __valkey_plan.store.secrets }}"

# Shorthands for all roles. The last two are about the instance of __valkey_kind: the data server, or its Sentinel.
__valkey_fleet_todo: "{{ __valkey_plan.hosts[inventory_hostname] }}"
__valkey_fleet_instance: "{{ __valkey_declared.instances[__valkey_kind | default(__valkey_starting) | default('server')] }}"
__valkey_fleet_instance_todo: "{{ __valkey_fleet_todo.instances[__valkey_fleet_instance.kind] }}"
