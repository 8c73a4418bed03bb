bugfixes:
  - The refusals about an encrypted store name the variable that holds the passphrase, beside the module's option.
  - The refusal of a certificate under a second root no longer advises a ``rotate_ca`` that would be refused too.
  - The refusal to restart a server without persistence says that ``site`` has to apply ``save`` or ``appendonly``.
  - A cluster with too many hosts on one machine is no longer advised to have fewer replicas, which rarely helped.
  - The refusal of a Vault address without TLS says that only the module takes ``allow_http``.
  - The refusal of a new host in a rotation from an outside CA says how ``rotate_ca`` goes on without that host.
  - A server that cannot be asked because it runs from another file is told of ``valkey_server_config_file``.
  - The refusal of ``pause_writes`` for a login with too few rights names ``CLIENT LIST`` too.
