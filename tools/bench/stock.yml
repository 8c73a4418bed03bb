---
# The yardstick: one CA, node certificates whose keys are made on the node, mutual TLS and ACL users, written the
# quickest idiomatic way with stock collections. It compares files only, restarts on a change, and sees no live drift.
# It takes ca_dir, and the same list valkey_acl_users as the collection.
- name: Create the CA
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Create the CA directory
      ansible.builtin.file: {path: "{{ ca_dir }}", state: directory, mode: "0700"}
    - name: Create the CA key
      community.crypto.openssl_privatekey: {path: "{{ ca_dir }}/ca.key", type: ECC, curve: secp256r1}
    - name: Create the CA request
      community.crypto.openssl_csr:
        path: "{{ ca_dir }}/ca.csr"
        privatekey_path: "{{ ca_dir }}/ca.key"
        common_name: baseline CA
        use_common_name_for_san: false
        basic_constraints: ["CA:TRUE"]
        basic_constraints_critical: true
        key_usage: [keyCertSign]
    - name: Self-sign the CA
      community.crypto.x509_certificate:
        path: "{{ ca_dir }}/ca.crt"
        csr_path: "{{ ca_dir }}/ca.csr"
        privatekey_path: "{{ ca_dir }}/ca.key"
        provider: selfsigned

- name: Secure the nodes
  hosts: valkey
  gather_facts: false
  become: true
  vars:
    tls: /etc/valkey/tls
    owned: &owned {owner: valkey, group: valkey, mode: "0640"}
  tasks:
    - name: Create the TLS directory
      ansible.builtin.file: {path: "{{ tls }}", state: directory, owner: valkey, group: valkey, mode: "0750"}
    - name: Create the node key
      community.crypto.openssl_privatekey: {<<: *owned, path: "{{ tls }}/node.key", type: ECC, curve: secp256r1}
    - name: Build the request
      community.crypto.openssl_csr_pipe:
        privatekey_path: "{{ tls }}/node.key"
        common_name: "{{ inventory_hostname }}"
        subject_alt_name: ["DNS:{{ inventory_hostname }}", "IP:{{ ansible_host }}"]
        extended_key_usage: [serverAuth, clientAuth]
      register: request
      changed_when: false
    - name: Read the current certificate
      ansible.builtin.slurp: {src: "{{ tls }}/node.crt"}
      register: current
      failed_when: false
    - name: Sign where needed
      community.crypto.x509_certificate_pipe:
        content: "{{ current.content | b64decode if current.content is defined else omit }}"
        csr_content: "{{ request.csr }}"
        provider: ownca
        ownca_path: "{{ ca_dir }}/ca.crt"
        ownca_privatekey_path: "{{ ca_dir }}/ca.key"
        ownca_not_after: +90d
      delegate_to: localhost
      become: false
      register: signed
    - name: Install the certificate
      ansible.builtin.copy: {<<: *owned, dest: "{{ tls }}/node.crt", content: "{{ signed.certificate }}"}
      when: signed.certificate != current.content | default('') | b64decode
      notify: Restart
    - name: Install the CA
      ansible.builtin.copy: {<<: *owned, dest: "{{ tls }}/ca.crt", src: "{{ ca_dir }}/ca.crt"}
      notify: Restart
    - name: Write the users
      ansible.builtin.copy:
        <<: *owned
        dest: /etc/valkey/users.acl
        content: |
          user default off
          {% for user in valkey_acl_users %}
          user {{ user.name }} on #{{ user.passwords | map('hash', 'sha256') | join(' #') }} {{ user.rules }}
          {% endfor %}
      notify: Restart
    - name: Write the directives
      ansible.builtin.blockinfile:
        path: /etc/valkey/valkey.conf
        block: |
          bind {{ ansible_host }}
          port 0
          tls-port 6379
          tls-cert-file {{ tls }}/node.crt
          tls-key-file {{ tls }}/node.key
          tls-ca-cert-file {{ tls }}/ca.crt
          tls-auth-clients yes
          tls-replication yes
          aclfile /etc/valkey/users.acl
      notify: Restart
    - name: Keep the service running
      ansible.builtin.systemd_service: {name: valkey-server, state: started, enabled: true}
  handlers:
    - name: Restart
      ansible.builtin.systemd_service: {name: valkey-server, state: restarted}
