---
- name: Set the account's passwords
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_server
    tasks_from: node
  vars:
    __valkey_kinds: "{{ __valkey_step.kinds[inventory_hostname] }}"
    # Other accounts and the node's record are for site to change, which judges them first.
    __valkey_names: ["{{ __valkey_step.name }}"]
    __valkey_record: "{{ __valkey_survey.results[0].record }}"
    __valkey_operator_step: "{{ __valkey_action.step | default(omit) }}"
