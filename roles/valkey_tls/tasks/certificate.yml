---
- name: Keep a key and its certificate
  vars:
    __valkey_certificate: "{{ __valkey_declared | keyfleet.valkey.plan_certificate(__valkey_store, __valkey_staged | default(false)) }}"
    __valkey_keep: "{{ __valkey_survey.results | keyfleet.valkey.files_in_use(__valkey_certificate.options.path) }}"
  module_defaults:
    keyfleet.valkey.valkey_tls_node: "{{ __valkey_certificate.options }}"
  block:
    - name: Keep the TLS files, and make a key and a request if one is due
      keyfleet.valkey.valkey_tls_node:
        keep: "{{ __valkey_keep }}"
      become: true
      register: __valkey_request

    - name: Sign all requests
      module_defaults:
        keyfleet.valkey.valkey_tls_pki: "{{ __valkey_declared.store.options.pki }}"
      keyfleet.valkey.valkey_tls_pki:
        certificates: "{{ __valkey_orders }}"
      vars:
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
        __valkey_orders: >-
          {{ __valkey_fleet_declarations | keyfleet.valkey.signing_orders(
               ansible_play_batch | map('extract', hostvars, '__valkey_request') | map('default', {}),
               staged=__valkey_staged | default(false)) }}
      delegate_to: "{{ __valkey_declared.store.host }}"
      run_once: true
      register: __valkey_signed
      when: __valkey_certificate.way == 'store' and __valkey_orders | length > 0

    - name: Have the request signed outside
      ansible.builtin.include_tasks: sign_outside.yml
      vars:
        valkey_tls_request:
          name: "{{ inventory_hostname }}"
          usage: node
          names: "{{ __valkey_certificate.options.names }}"
          days: "{{ __valkey_declared.tls.days }}"
          hours:
          login:
          login_kind:
          csr: "{{ __valkey_request.csr }}"
      when: __valkey_certificate.way == 'csr' and __valkey_request.csr is defined

    - name: Install the certificate
      keyfleet.valkey.valkey_tls_node:
        certificate: >-
          {{ valkey_tls_signed if __valkey_certificate.way == 'csr'
             else __valkey_signed.certificates[inventory_hostname].certificate }}
        keep: "{{ __valkey_keep }}"
      become: true
      register: __valkey_installed
      when: __valkey_request.csr is defined and __valkey_certificate.way is not none
