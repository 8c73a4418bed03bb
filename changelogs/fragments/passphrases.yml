---
minor_changes:
  - >-
    The store's passphrases can be changed with ``valkey_fleet_previous_passphrase`` and
    ``valkey_fleet_previous_ca_passphrase``, and removed with ``valkey_fleet_allow_decrypt``. ``valkey_tls_pki`` and
    ``valkey_secret`` have the matching options, and return ``reencrypted``.
  - >-
    Where OpenSSL has no scrypt, as in FIPS mode, a store is encrypted with PBKDF2. ``valkey_fleet_store_kdf`` (the
    option ``kdf``) converts an existing one. Such files have format 2, which 0.1.0 cannot read.
bugfixes:
  - A store that needs scrypt on a host without it gives the cause and the way out, not ``UnsupportedAlgorithm``.
