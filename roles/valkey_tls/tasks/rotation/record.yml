---
- name: Record the step in the store
  module_defaults:
    keyfleet.valkey.valkey_tls_pki: "{{ __valkey_declared.store.options.pki | combine(__valkey_action.options) }}"
  keyfleet.valkey.valkey_tls_pki:
  vars:
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
  delegate_to: "{{ __valkey_declared.store.host }}"
  run_once: true
  register: __valkey_store

- name: Stop until the store's request is signed
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: await_issuer
  vars:
    __valkey_pending: "{{ __valkey_store.request if __valkey_action.options.step == 'add' and not __valkey_store.rotation else none }}"
