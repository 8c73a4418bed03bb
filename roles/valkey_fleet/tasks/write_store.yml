---
- name: Use the store's host
  delegate_to: "{{ __valkey_declared.store.host }}"
  run_once: true
  vars:
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
  block:
    - name: Create or encrypt the fleet's CA
      keyfleet.valkey.valkey_tls_pki:
        path: "{{ __valkey_declared.store.path }}"
        passphrase: "{{ __valkey_declared.store.passphrase | default(omit, true) }}"
        ca_passphrase: "{{ __valkey_declared.store.ca_passphrase | default(omit, true) }}"
        create: "{{ not __valkey_store.exists }}"
        name: "{{ __valkey_declared.fleet.name }}"
        key_type: "{{ __valkey_declared.tls.key_type }}"
        ca_days: "{{ __valkey_declared.tls.ca_days }}"
      register: __valkey_store
