---
- name: Try the passwords that are about to go
  ansible.builtin.include_role:
    name: keyfleet.valkey.valkey_acl
    tasks_from: try_retiring
  when: __valkey_plan.retires

- name: Write the store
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
      when: __valkey_plan.store.ca

    - name: Generate or encrypt passwords
      keyfleet.valkey.valkey_secret:
        path: "{{ __valkey_declared.store.path }}"
        passphrase: "{{ __valkey_declared.store.passphrase | default(omit, true) }}"
        names: "{{ __valkey_fleet_declarations | keyfleet.valkey.secret_names }}"
        generate: true
        required: false
      no_log: true
      when: __valkey_plan.store.secrets

- name: Read the fleet's CA again
  ansible.builtin.import_tasks: read_ca.yml

- name: Read the passwords again
  ansible.builtin.import_tasks: read_secrets.yml
