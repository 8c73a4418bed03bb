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
  vars:
    __valkey_client: "{{ __valkey_fleet_declarations | keyfleet.valkey.judge_client(store=__valkey_store) }}"
    __valkey_issued: >-
      {{ valkey_tls_signed if __valkey_client.way == 'csr'
         else __valkey_signed.certificates[__valkey_client.order.name].certificate }}
  block:
    - name: Refuse without a CA or for an unknown user
      ansible.builtin.fail:
        msg: "{{ __valkey_client.errors | join('\n') }}"
      when: __valkey_client.errors | length > 0

    - name: Make a key and a request if one is due
      module_defaults:
        keyfleet.valkey.valkey_tls_node: "{{ __valkey_client.options }}"
      keyfleet.valkey.valkey_tls_node:
      vars:
        # As a variable, since the keyword would lose to ansible_become in the inventory.
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.output.become }}"
      delegate_to: "{{ __valkey_declared.output.host }}"
      register: __valkey_request

    - name: Sign the request
      module_defaults:
        keyfleet.valkey.valkey_tls_pki: "{{ __valkey_declared.store.options.pki }}"
      keyfleet.valkey.valkey_tls_pki:
        certificates: ["{{ __valkey_client.order | combine({'csr': __valkey_request.csr}) }}"]
        record: "{{ not __valkey_declared.store.vanishes }}"
      vars:
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
      delegate_to: "{{ __valkey_declared.store.host }}"
      register: __valkey_signed
      when: __valkey_client.way == 'store' and __valkey_request.csr is defined

    - name: Have the request signed outside
      ansible.builtin.include_tasks: sign_outside.yml
      vars:
        valkey_tls_request: "{{ __valkey_client.request | combine({'csr': __valkey_request.csr}) }}"
      when: __valkey_client.way == 'csr' and __valkey_request.csr is defined

    - name: Install the certificate
      module_defaults:
        keyfleet.valkey.valkey_tls_node: "{{ __valkey_client.options }}"
      keyfleet.valkey.valkey_tls_node:
        certificate: "{{ __valkey_issued }}"
      vars:
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.output.become }}"
      delegate_to: "{{ __valkey_declared.output.host }}"
      register: __valkey_installed
      when: __valkey_request.csr is defined

    - name: Sum up
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: summary
      vars:
        __valkey_result:
          playbook: issue_client
          summary: "{{ __valkey_client.summary }}"
          trust: "{{ __valkey_client.options.trust }}"
          certificate: "{{ __valkey_issued if __valkey_request.csr is defined else none }}"
          not_after: "{{ __valkey_installed.certificate.not_after | default(__valkey_request.certificate.not_after) | default(none) }}"
