---
- name: Write the store
  delegate_to: "{{ __valkey_declared.store.host }}"
  run_once: true
  vars:
    ansible_become: "{{ hostvars[inventory_hostname].__valkey_declared.store.become }}"
  block:
    - name: Create or encrypt the fleet's CA
      module_defaults:
        keyfleet.valkey.valkey_tls_pki: "{{ __valkey_declared.store.options.pki }}"
      keyfleet.valkey.valkey_tls_pki:
        create: "{{ not __valkey_store.exists }}"
      register: __valkey_created
      when: __valkey_plan.store.ca

    - name: Stop until the store's request is signed
      ansible.builtin.import_tasks: await_issuer.yml
      vars:
        __valkey_pending: "{{ none if __valkey_created.ca | default(true) else __valkey_created.request }}"

    - name: Generate or encrypt passwords
      module_defaults:
        keyfleet.valkey.valkey_secret: "{{ __valkey_declared.store.options.secret }}"
      keyfleet.valkey.valkey_secret:
        names: "{{ __valkey_fleet_declarations | keyfleet.valkey.secret_names }}"
        generate: true
        required: false
      no_log: true
      when: __valkey_plan.store.secrets

- name: Read the fleet's CA again
  ansible.builtin.import_tasks: read_ca.yml

- name: Read the passwords again
  ansible.builtin.import_tasks: read_secrets.yml
