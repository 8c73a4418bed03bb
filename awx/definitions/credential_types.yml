---
# AWX renders an empty field as an empty text. That unsets an issuer's variable, but is refused as a passphrase, so
# each passphrase has a type of its own.
__keyfleet_credential_types:
  - name: Valkey store passphrase
    description: Opens the store's passwords, and its CA key unless that has its own passphrase.
    fields:
      - {id: passphrase, label: Passphrase, type: string, secret: true}
    required: [passphrase]
    variables:
      valkey_fleet_passphrase: !unsafe "{{ passphrase }}"

  - name: Valkey CA passphrase
    description: Opens the CA key in the store.
    fields:
      - {id: passphrase, label: Passphrase, type: string, secret: true}
    required: [passphrase]
    variables:
      valkey_fleet_ca_passphrase: !unsafe "{{ passphrase }}"

  - name: Valkey backup identity
    description: Decrypts a backup for restore.
    fields:
      - {id: identity, label: Identity of age, type: string, secret: true, multiline: true}
    required: [identity]
    variables:
      valkey_backup_identity: !unsafe "{{ identity }}"

  - name: Valkey intermediate issuer
    description: A CA under your own root, as PEM text.
    fields:
      - {id: certificate, label: Certificate, type: string, multiline: true}
      - {id: key, label: Key, type: string, multiline: true, secret: true}
      - {id: key_passphrase, label: Key passphrase, type: string, secret: true}
      - {id: chain, label: Chain up to the root, type: string, multiline: true}
    required: [certificate, key]
    variables:
      valkey_tls_issuer_cert: !unsafe "{{ certificate }}"
      valkey_tls_issuer_key: !unsafe "{{ key }}"
      valkey_tls_issuer_key_passphrase: !unsafe "{{ key_passphrase }}"
      valkey_tls_issuer_chain: !unsafe "{{ chain }}"

  - name: Valkey Vault issuer
    description: Vault's address, with either a token or an AppRole.
    fields:
      - {id: url, label: URL, type: string}
      - {id: token, label: Token, type: string, secret: true}
      - {id: role_id, label: AppRole role ID, type: string, secret: true}
      - {id: secret_id, label: AppRole secret ID, type: string, secret: true}
    required: [url]
    variables:
      valkey_tls_vault_url: !unsafe "{{ url }}"
      valkey_tls_vault_token: !unsafe "{{ token }}"
      valkey_tls_vault_role_id: !unsafe "{{ role_id }}"
      valkey_tls_vault_secret_id: !unsafe "{{ secret_id }}"
