---
- name: Keep the node's key and certificate
  module_defaults:
    keyfleet.valkey.valkey_tls_node:
      names: "{{ __valkey_declared.tls.names }}"
      key_type: "{{ __valkey_declared.tls.key_type }}"
      renew_before_days: "{{ __valkey_declared.tls.renew_before_days }}"
      group: "{{ __valkey_declared.group }}"
      trust: "{{ __valkey_store.trust }}"
      keep: "{{ __valkey_fleet_todo.tls.keep }}"
  block:
    - name: Keep the TLS files, and make a key and a request if one is due
      keyfleet.valkey.valkey_tls_node:
        path: "{{ __valkey_declared.tls.dir }}"
      become: true
      register: __valkey_request

    - name: Sign all requests
      keyfleet.valkey.valkey_tls_pki:
        path: "{{ __valkey_declared.store.path }}"
        passphrase: "{{ __valkey_declared.store.passphrase | default(omit, true) }}"
        ca_passphrase: "{{ __valkey_declared.store.ca_passphrase | default(omit, true) }}"
        name: "{{ __valkey_declared.fleet.name }}"
        certificates: "{{ __valkey_orders }}"
      vars:
        ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
        __valkey_orders: >-
          {{ __valkey_fleet_declarations | keyfleet.valkey.signing_orders(
               ansible_play_batch | map('extract', hostvars, '__valkey_request') | map('default', {}),
               plans=__valkey_plan.hosts) }}
      delegate_to: "{{ __valkey_declared.store.host }}"
      run_once: true
      register: __valkey_signed
      when: __valkey_orders | length > 0

    - name: Install the certificate
      keyfleet.valkey.valkey_tls_node:
        path: "{{ __valkey_declared.tls.dir }}"
        certificate: "{{ __valkey_signed.certificates[inventory_hostname].certificate }}"
      become: true
      register: __valkey_installed
      when: __valkey_request.csr is defined

- name: Set the TLS directives
  keyfleet.valkey.valkey_config:
    path: "{{ __valkey_fleet_instance.config_file }}"
    content: >-
      {{ lookup('ansible.builtin.template', __valkey_tls_template, template_vars={
           'host': __valkey_declared, 'kind': 'server',
           'files': __valkey_installed.files | default(__valkey_request.files)}) }}
  module_defaults:
    group/keyfleet.valkey.valkey: "{{ __valkey_fleet_instance.login }}"
  become: true
  # Check mode cannot know the files that it did not write.
  when: not (ansible_check_mode and __valkey_fleet_todo.tls.files)
