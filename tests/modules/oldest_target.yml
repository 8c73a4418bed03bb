---
# Uses every module once. test_oldest_target.py starts the servers, and gives the variables.
- name: Secure a server with the modules alone
  hosts: localhost
  gather_facts: false
  environment:
    PYTHONDONTWRITEBYTECODE: "1"
  module_defaults:
    keyfleet.valkey.valkey_tls_pki: &store
      path: "{{ work }}/store"
      passphrase: a passphrase that is long enough
    keyfleet.valkey.valkey_secret: *store
    keyfleet.valkey.valkey_tls_node:
      path: "{{ work }}/tls"
      names: [127.0.0.1]
    group/keyfleet.valkey.valkey:
      login_unix_socket: "{{ server.socket }}"
  tasks:
    - name: Create a CA, and a client's key and certificate
      keyfleet.valkey.valkey_tls_pki:
        create: true
        certificates:
          - {name: app, usage: client, dest: "{{ work }}/client"}
      register: authority

    - name: Generate a password
      keyfleet.valkey.valkey_secret:
        name: app
        generate: true
      register: secret

    - name: Make the server's key
      keyfleet.valkey.valkey_tls_node:
        trust: "{{ authority.trust }}"
      register: request

    - name: Sign its request
      keyfleet.valkey.valkey_tls_pki:
        certificates:
          - {name: server, names: [127.0.0.1], csr: "{{ request.csr }}"}
      register: signed

    - name: Install its certificate
      keyfleet.valkey.valkey_tls_node:
        certificate: "{{ signed.certificates.server.certificate }}"

    - name: Have Vault sign it too
      keyfleet.valkey.valkey_tls_vault:
        url: "{{ vault.url }}"
        token: "{{ vault.token }}"
        ca_cert: "{{ vault.ca_cert }}"
        role: node
        names: [127.0.0.1]
        csr: "{{ request.csr }}"
      register: from_vault
      failed_when: from_vault.certificate is not match('-----BEGIN CERTIFICATE')

    - name: Add the operator
      keyfleet.valkey.valkey_node:
        root: "{{ work }}/root"
        cli: "{{ work }}/keyfleet-cli"
        owner: "{{ owner }}"
        group: "{{ group }}"
        bin_dir: "{{ server.executable | dirname }}"
        config_file: "{{ server.conf }}"

    - name: Turn TLS on
      keyfleet.valkey.valkey_config:
        path: "{{ server.conf }}"
        settings:
          tls-port: "{{ tls_port }}"
          tls-cert-file: "{{ work }}/tls/node.crt"
          tls-key-file: "{{ work }}/tls/node.key"
          tls-ca-cert-file: "{{ work }}/tls/ca.crt"

    - name: Add a user
      keyfleet.valkey.valkey_acl_user:
        name: app
        rules: "+@read +@write -@dangerous ~app:*"
        passwords: ["{{ secret.password }}"]
        can: ["SET app:1 x"]

    - name: Prove its password
      keyfleet.valkey.valkey_acl_rotation:
        users:
          - {name: app, passwords: ["{{ secret.password }}"]}

    - name: Inspect the server over TLS
      keyfleet.valkey.valkey_info:
        login_unix_socket: null
        login_host: 127.0.0.1
        login_port: "{{ tls_port }}"
        ca_cert: "{{ work }}/client/ca.crt"
        client_cert: "{{ work }}/client/client.crt"
        client_key: "{{ work }}/client/client.key"
        wait:
          seconds: 10

    - name: Read it for an audit
      keyfleet.valkey.valkey_audit_info:
        login_config_file: "{{ server.conf }}"
        digest_key: a key that has at least 32 characters

    - name: Open a TLS port on another server
      keyfleet.valkey.valkey_transport:
        path: "{{ replica.conf }}"
        login_unix_socket: "{{ replica.socket }}"
        stage: added
        plain_port: "{{ replica.port }}"
        tls_port: "{{ replica_tls_port }}"
        content: |
          tls-cert-file {{ work }}/tls/node.crt
          tls-key-file {{ work }}/tls/node.key
          tls-ca-cert-file {{ work }}/tls/ca.crt

    - name: Make that one a replica
      keyfleet.valkey.valkey_replica:
        path: "{{ replica.conf }}"
        login_unix_socket: "{{ replica.socket }}"
        primary_host: 127.0.0.1
        primary_port: "{{ server.port }}"

    - name: Refuse a service that this host lacks
      keyfleet.valkey.valkey_service:
        service: [keyfleet-no-such-service]
      register: refusal
      failed_when: "'systemd' not in refusal.msg"

    - name: Watch the first
      keyfleet.valkey.valkey_sentinel:
        path: "{{ sentinel.conf }}"
        login_unix_socket: "{{ sentinel.socket }}"
        name: cache
        primary_host: 127.0.0.1
        primary_port: "{{ server.port }}"
        quorum: 1

    - name: Give another server every slot
      keyfleet.valkey.valkey_cluster:
        login_unix_socket: "{{ shard.socket }}"
        slots: [0-16383]

    - name: Make a fleet, for the module that only the roles use
      ansible.builtin.add_host:
        name: node
        groups: valkey

- name: Issue a client certificate with valkey_apply
  hosts: valkey
  gather_facts: false
  # Without an environment of its own, a local task on the store would run in the controller's process.
  environment:
    PYTHONDONTWRITEBYTECODE: "1"
  vars:
    __valkey_operation: issue_client
    valkey_fleet_store: "{{ work }}/store"
    valkey_fleet_passphrase: the second passphrase
    valkey_fleet_previous_passphrase: a passphrase that is long enough
    valkey_fleet_store_kdf: pbkdf2
    valkey_output_dir: "{{ work }}/issued"
  tasks:
    - name: Inspect, plan and apply
      ansible.builtin.import_role:
        name: keyfleet.valkey.valkey_fleet
        tasks_from: run
