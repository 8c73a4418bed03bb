---
# __valkey_unset is never defined. It marks the defaults that must never cut off the clients of a running server.
valkey_tls_port: "{{ __valkey_unset | default(6379) }}"
valkey_tls_plaintext_port: "{{ __valkey_unset | default(0) }}"
valkey_tls_client_auth: "{{ __valkey_unset | default('required') }}"
valkey_tls_protocols: "{{ __valkey_unset | default(['TLSv1.2', 'TLSv1.3']) }}"
valkey_tls_sans: []
valkey_tls_key_type: ecdsa-p256
valkey_tls_days: 90
valkey_tls_renew_before_days: 30
valkey_tls_client_days: 90
valkey_tls_ca_days: 3650
valkey_tls_ca_warn_days: 180
valkey_tls_certificate_user: "{{ __valkey_unset | default('off') }}"
valkey_tls_allow_foreign_users: false
valkey_tls_revocable_clients: false
valkey_tls_trusted_cas: []
valkey_tls_issuer: fleet
valkey_tls_issuer_cert:
valkey_tls_issuer_key:
valkey_tls_issuer_key_passphrase:
valkey_tls_issuer_chain: []
valkey_tls_cert:
valkey_tls_key:
valkey_tls_key_passphrase:
valkey_tls_chain: []
valkey_tls_client_cert:
valkey_tls_client_key:
valkey_tls_remote_src: false
valkey_tls_sign_tasks:
valkey_tls_vault_url:
valkey_tls_vault_mount:
valkey_tls_vault_role:
valkey_tls_vault_client_role:
valkey_tls_vault_namespace:
valkey_tls_vault_token:
valkey_tls_vault_role_id:
valkey_tls_vault_secret_id:
valkey_tls_vault_ca_cert:
