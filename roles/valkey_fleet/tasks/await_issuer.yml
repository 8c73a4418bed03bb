---
- name: Ask for the intermediate CA's certificate
  ansible.builtin.fail:
    msg: >-
      The store has made a key for the intermediate CA, and no node was changed. Have your CA sign the request
      {{ __valkey_pending.path }} on {{ __valkey_declared.store.host }} as a CA certificate. Then set
      valkey_tls_issuer_cert and valkey_tls_issuer_chain, and run this again.
  run_once: true
  when: __valkey_pending is not none
