---
- name: Read the fleet's CA
  module_defaults:
    keyfleet.valkey.valkey_tls_pki: "{{ __valkey_declared.store.options.pki }}"
  keyfleet.valkey.valkey_tls_pki:
  vars:
    # A variable, since the keyword would lose to ansible_become in the inventory. Ansible reads it as the delegate.
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
  delegate_to: "{{ __valkey_declared.store.host }}"
  run_once: true
  check_mode: true
  diff: false
  register: __valkey_store
  # Whether a missing store may be created is for the judgement to say.
  failed_when: __valkey_store.exists is not defined
