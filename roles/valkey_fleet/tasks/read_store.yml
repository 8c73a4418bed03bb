---
- name: Use the store's host
  delegate_to: "{{ __valkey_declared.store.host }}"
  run_once: true
  vars:
    # As a variable, since the keyword would lose to ansible_become in the inventory. It is read as the delegate.
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
  block:
    - name: Read the fleet's CA
      keyfleet.valkey.valkey_tls_pki:
        path: "{{ __valkey_declared.store.path }}"
        passphrase: "{{ __valkey_declared.store.passphrase | default(omit, true) }}"
        ca_passphrase: "{{ __valkey_declared.store.ca_passphrase | default(omit, true) }}"
      check_mode: true
      diff: false
      register: __valkey_store
      # Whether a missing store may be created is for the judgement to say.
      failed_when: __valkey_store.exists is not defined
