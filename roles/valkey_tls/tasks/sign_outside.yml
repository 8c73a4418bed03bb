---
- name: Forget any earlier answer
  ansible.builtin.set_fact:
    valkey_tls_signed: ""

- name: Run the signer's tasks
  ansible.builtin.include_tasks: "{{ __valkey_declared.tls.issuer.sign_tasks }}"

- name: Refuse to go on without a certificate
  ansible.builtin.fail:
    msg: "{{ __valkey_declared.tls.issuer.sign_tasks }} returned no certificate. It must set the fact valkey_tls_signed to PEM text."
  when: valkey_tls_signed is not string or valkey_tls_signed == ''
