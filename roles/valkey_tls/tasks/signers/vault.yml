---
- name: Have Vault sign the request
  keyfleet.valkey.valkey_tls_vault:
    url: "{{ __valkey_vault.url }}"
    mount: "{{ __valkey_vault.mount | default(omit, true) }}"
    role: "{{ (valkey_tls_request.usage == 'client' and __valkey_vault.client_role) or __valkey_vault.role }}"
    namespace: "{{ __valkey_vault.namespace | default(omit, true) }}"
    token: "{{ __valkey_vault.token | default(omit, true) }}"
    role_id: "{{ __valkey_vault.role_id | default(omit, true) }}"
    secret_id: "{{ __valkey_vault.secret_id | default(omit, true) }}"
    ca_cert: "{{ __valkey_vault.ca_cert | default(omit, true) }}"
    csr: "{{ valkey_tls_request.csr }}"
    names: "{{ valkey_tls_request.names }}"
    days: "{{ omit if valkey_tls_request.hours else valkey_tls_request.days }}"
    hours: "{{ valkey_tls_request.hours | default(omit, true) }}"
    login: "{{ valkey_tls_request.login | default(omit, true) }}"
    login_kind: "{{ valkey_tls_request.login_kind if valkey_tls_request.login else omit }}"
  vars:
    __valkey_vault: "{{ __valkey_declared.tls.vault }}"
    ansible_become: false
  delegate_to: localhost
  register: __valkey_vault_signed

- name: Hand the certificate back
  ansible.builtin.set_fact:
    valkey_tls_signed: "{{ __valkey_vault_signed.certificate }}"
