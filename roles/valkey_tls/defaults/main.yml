---
# __valkey_unset is never defined. It shows that a value is a mere default, which may not cut clients off.
valkey_tls_port: "{{ __valkey_unset | default(6379) }}"
valkey_tls_plaintext_port: "{{ __valkey_unset | default(0) }}"
valkey_tls_client_auth: "{{ __valkey_unset | default('required') }}"
valkey_tls_protocols: [TLSv1.2, TLSv1.3]
valkey_tls_sans: []
valkey_tls_key_type: ecdsa-p256
valkey_tls_days: 90
valkey_tls_renew_before_days: 30
valkey_tls_client_days: 90
valkey_tls_ca_days: 3650
