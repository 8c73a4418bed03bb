---
- name: Gather facts
  ansible.builtin.setup:
    gather_subset: [all]
  ignore_errors: "{{ __valkey_action.without_facts != 'refuse' }}"
  ignore_unreachable: "{{ __valkey_action.without_facts != 'refuse' }}"
  register: __valkey_gathered
  when: inventory_hostname in __valkey_action.hosts

# Reading the variables again tells whether a failure here matters.
- name: Gather facts of hosts outside the play
  ansible.builtin.setup:
    gather_subset: [all]
  delegate_to: "{{ __valkey_peer }}"
  delegate_facts: true
  loop: "{{ __valkey_action.outside }}"
  loop_control:
    loop_var: __valkey_peer
  run_once: true
  failed_when: false
  ignore_unreachable: true

- name: Read the variables with facts
  keyfleet.valkey.valkey_spec:
    without_facts: "{{ __valkey_action.without_facts }}"
  no_log: true
  register: __valkey_spec
