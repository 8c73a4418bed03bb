---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# They are not under `main`, since Ansible's check of that entry point prints values, passwords too, when it fails.
# After a change, run `make docs`.
argument_specs:
  variables:
    short_description: Issue and renew certificates, and set up TLS
    description: Issue and renew certificates, and set up TLS.
    options:
      valkey_tls_port:
        type: int
        default: 6379
        description: The TLS port.
      valkey_tls_plaintext_port:
        type: int
        default: 0
        description: A port without TLS; C(0) opens none.
      valkey_tls_client_auth:
        type: str
        default: required
        description: Whether clients must show a certificate. One of C(required) (or C(true)), C(optional) and
          C(disabled) (or C(false)).
      valkey_tls_protocols:
        type: raw
        default: [TLSv1.2, TLSv1.3]
        description: A list of C(TLSv1.2), C(TLSv1.3) or both.
      valkey_tls_sans:
        type: raw
        default: []
        description: A list of DNS names and IP addresses for the node's certificate, beside C(valkey_server_address)
          and the inventory name. A change reissues it.
      valkey_tls_key_type:
        type: str
        default: ecdsa-p256
        description: The type of node and client keys, and of a new CA's. One of C(ecdsa-p256), C(rsa-2048),
          C(rsa-3072) and C(rsa-4096).
      valkey_tls_days:
        type: int
        default: 90
        description: The lifetime of a node's certificate, in days.
      valkey_tls_renew_before_days:
        type: int
        default: 30
        description: Renew a certificate, with a new key, this many days before it expires. It must be below
          C(valkey_tls_days). A client's certificate is never renewed before the last third of
          C(valkey_tls_client_days).
      valkey_tls_client_days:
        type: int
        default: 90
        description: The lifetime of a certificate from C(issue_client), in days.
      valkey_tls_ca_days:
        type: int
        default: 3650
        description: The lifetime of the CA, in days. It applies only when C(site) or C(rotate_ca) creates a CA.
      valkey_tls_ca_warn_days:
        type: int
        default: 180
        description: C(site) warns from this many days before the CA ends.
      valkey_tls_certificate_user:
        type: raw
        default: "off"
        description: Which part of a client's certificate names its user, who then needs no password. One of C(off),
          C(cn) (Valkey 9.0) and C(uri) (Valkey 9.1).
      valkey_tls_allow_foreign_users:
        type: bool
        default: false
        description: Consent to C(valkey_tls_certificate_user) while a CA other than the fleet's own is trusted. That
          CA can name any account.
      valkey_tls_revocable_clients:
        type: bool
        default: false
        description: Issue client certificates that C(revoke) can revoke one by one. It needs the issuer C(fleet) or
          C(intermediate).
      valkey_tls_trusted_cas:
        type: raw
        default: []
        description: A list of more CAs to trust for clients, replication and the cluster bus alike. Like all material
          below, each is a path on the controller or the text itself.
      valkey_tls_issuer:
        type: str
        default: fleet
        description: Who signs. One of C(fleet) (the fleet's own CA), C(intermediate) (a CA in the store, under your
          root), C(files) (ready certificates) and C(csr) (an outside signer). Change it with C(rotate_ca).
      valkey_tls_issuer_cert:
        type: raw
        description: For C(intermediate), the CA's certificate. Without it, the store makes a key and a request for
          you to sign.
      valkey_tls_issuer_key:
        type: raw
        description: For C(intermediate), the CA's key, unless the store made it or has imported it.
      valkey_tls_issuer_key_passphrase:
        type: raw
        description: Opens that key or PKCS#12 file.
      valkey_tls_issuer_chain:
        type: raw
        default: []
        description: For C(intermediate), a list of the CAs above it, up to and including the root.
      valkey_tls_cert:
        type: raw
        description: For C(files), this host's certificate.
      valkey_tls_key:
        type: raw
        description: For C(files), its key, unless the certificate's file holds that too.
      valkey_tls_key_passphrase:
        type: raw
        description: Opens the keys or PKCS#12 files of C(valkey_tls_key) and C(valkey_tls_client_key).
      valkey_tls_chain:
        type: raw
        default: []
        description: For C(files) and C(csr), a list of the roots to trust, and of intermediates that the certificates
          come without.
      valkey_tls_client_cert:
        type: raw
        description: For C(files) and C(csr), the certificate that this host shows to its peers, if its own is for
          serverAuth alone.
      valkey_tls_client_key:
        type: raw
        description: Its key, unless the certificate's file holds that too.
      valkey_tls_remote_src:
        type: bool
        default: false
        description: The four variables for a host's certificates and keys are paths on that host, and
          C(valkey_tls_issuer_key) is a path on the store's host, so that no key is copied over the network.
      valkey_tls_sign_tasks:
        type: str
        description: For C(csr), a task file on the controller that has a request signed, or C(vault) for Vault and
          OpenBao.
      valkey_tls_vault_url:
        type: str
        description: For the signer C(vault), its address.
      valkey_tls_vault_mount:
        type: str
        description:
          - The path of its PKI engine.
          - "Default: C(pki)"
      valkey_tls_vault_role:
        type: str
        description: The role that signs for nodes.
      valkey_tls_vault_client_role:
        type: str
        description:
          - The role that signs for C(issue_client).
          - "Default: C(valkey_tls_vault_role)"
      valkey_tls_vault_namespace:
        type: str
        description: Its namespace.
      valkey_tls_vault_token:
        type: raw
        description: A token that may sign.
      valkey_tls_vault_role_id:
        type: raw
        description: An AppRole to log in with, instead of a token.
      valkey_tls_vault_secret_id:
        type: raw
        description: That AppRole's secret.
      valkey_tls_vault_ca_cert:
        type: str
        description:
          - A file on the controller with the CA of Vault's own certificate.
          - "Default: the system's CAs"
