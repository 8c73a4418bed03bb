---
# Has an ACME CA sign a node's request. It needs the collection community.crypto, 2.24 or later, on the controller.
# The challenge is http-01, which proves IP addresses as well as names: a web server on the node must serve
# acme_webroot on port 80. For dns-01, replace the tasks that publish and withdraw the answers.
# The tasks that get the account's key have no_log, as display_args_to_stdout would print it in their headers.
- name: Refuse what ACME cannot prove
  ansible.builtin.fail:
    msg: An ACME CA signs only for names and addresses that it can reach. Get client certificates from another CA.
  when: valkey_tls_request.usage != 'node'

- name: Order a certificate
  vars:
    acme_answers: "{{ acme_order.challenge_data | default([]) | map(attribute='challenges.http-01') }}"
    acme_environment: "{{ {'SSL_CERT_FILE': acme_ca_cert} if acme_ca_cert is defined else {} }}"
  module_defaults:
    group/community.crypto.acme:
      acme_directory: "{{ acme_directory }}"
      account_key_content: "{{ acme_account_key }}"
  block:
    # Once, since hosts that register the same key at the same moment race.
    - name: Register the account
      community.crypto.acme_account:
        state: present
        terms_agreed: "{{ acme_terms_agreed }}"
      run_once: true
      delegate_to: localhost
      no_log: true
      environment: "{{ acme_environment }}"
      vars:
        ansible_become: false

    # The hosts share the account and so its authorizations: none may deactivate them under another's order.
    - name: Place the order
      community.crypto.acme_certificate_order_create:
        csr_content: "{{ valkey_tls_request.csr }}"
        deactivate_authzs: false
      delegate_to: localhost
      no_log: true
      environment: "{{ acme_environment }}"
      vars:
        ansible_become: false
      register: acme_order

    - name: Make the directory for the answers
      ansible.builtin.file:
        path: "{{ acme_webroot }}/.well-known/acme-challenge"
        state: directory
        mode: "0755"

    - name: Publish the answers
      ansible.builtin.copy:
        dest: "{{ acme_webroot }}/{{ item.resource }}"
        content: "{{ item.resource_value }}"
        mode: "0644"
      loop: "{{ acme_answers }}"

    - name: Ask the CA to check them
      community.crypto.acme_certificate_order_validate:
        order_uri: "{{ acme_order.order_uri }}"
        challenge: http-01
        deactivate_authzs: false
      delegate_to: localhost
      no_log: true
      environment: "{{ acme_environment }}"
      vars:
        ansible_become: false

    - name: Fetch the certificate
      community.crypto.acme_certificate_order_finalize:
        order_uri: "{{ acme_order.order_uri }}"
        csr_content: "{{ valkey_tls_request.csr }}"
        deactivate_authzs: never
      delegate_to: localhost
      no_log: true
      environment: "{{ acme_environment }}"
      vars:
        ansible_become: false
      register: acme_issued

    - name: Hand the certificate back
      ansible.builtin.set_fact:
        valkey_tls_signed: "{{ acme_issued.selected_chain.full_chain }}"
  rescue:
    - name: Show the reason, which no_log has hidden
      ansible.builtin.fail:
        msg: "{{ ansible_failed_result.msg }}"
  always:
    - name: Withdraw the answers
      ansible.builtin.file:
        path: "{{ acme_webroot }}/{{ item.resource }}"
        state: absent
      loop: "{{ acme_answers }}"
