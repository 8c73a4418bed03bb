---
# The roles parse these values themselves, in more forms than Ansible would admit: hence raw, and no choices.
# After a change, run `make docs`.
argument_specs:
  main:
    short_description: Issue and renew certificates under the fleet's CA, and set up TLS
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
          C(valkey_tls_days). For a client, at most a third of C(valkey_tls_client_days) counts.
      valkey_tls_client_days:
        type: int
        default: 90
        description: The lifetime of a certificate from C(issue_client), in days.
      valkey_tls_ca_days:
        type: int
        default: 3650
        description: The lifetime of the CA, in days. It counts only when the CA is created.
