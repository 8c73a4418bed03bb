---
- name: Declare
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: declare
    public: true

- name: Read the store
  ansible.builtin.import_role:
    name: keyfleet.valkey.valkey_fleet
    tasks_from: read_ca

- name: Issue a client certificate
  run_once: true
  delegate_to: "{{ __valkey_declared.output.host }}"
  vars:
    # As a variable, since the keyword would lose to ansible_become in the inventory.
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.output.become }}"
  module_defaults:
    keyfleet.valkey.valkey_tls_node:
      usage: client
      key_type: "{{ __valkey_declared.tls.key_type }}"
      renew_before_days: "{{ [__valkey_declared.tls.renew_before_days, __valkey_declared.tls.client_days // 3] | min }}"
      trust: "{{ __valkey_store.trust }}"
  block:
    - name: Refuse without a CA or for an unknown user
      ansible.builtin.fail:
        msg: "{{ __valkey_errors | join('\n') }}"
      vars:
        __valkey_errors: "{{ __valkey_fleet_declarations | keyfleet.valkey.judge_client(store=__valkey_store) }}"
      when: __valkey_errors | length > 0

    - name: Make a key and a request if one is due
      keyfleet.valkey.valkey_tls_node:
        path: "{{ __valkey_declared.output.path }}"
      register: __valkey_client

    - name: Sign the request
      keyfleet.valkey.valkey_tls_pki:
        path: "{{ __valkey_declared.store.path }}"
        passphrase: "{{ __valkey_declared.store.passphrase | default(omit, true) }}"
        ca_passphrase: "{{ __valkey_declared.store.ca_passphrase | default(omit, true) }}"
        name: "{{ __valkey_declared.fleet.name }}"
        certificates:
          - name: "{{ __valkey_declared.output.name }}"
            usage: client
            days: "{{ __valkey_declared.tls.client_days }}"
            csr: "{{ __valkey_client.csr }}"
      vars:
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
      delegate_to: "{{ __valkey_declared.store.host }}"
      register: __valkey_signed
      when: __valkey_client.csr is defined

    - name: Install the certificate
      keyfleet.valkey.valkey_tls_node:
        path: "{{ __valkey_declared.output.path }}"
        certificate: "{{ __valkey_signed.certificates[__valkey_declared.output.name].certificate }}"
      when: __valkey_client.csr is defined

    - name: Summary
      ansible.builtin.debug:
        msg: >-
          ca.crt, client.crt and client.key are in {{ __valkey_declared.output.path }}
          on {{ __valkey_declared.output.host }}. The client still logs in with its user's password.
