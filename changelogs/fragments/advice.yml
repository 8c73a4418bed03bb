bugfixes:
  - The refusals about an encrypted store name the variable that holds the passphrase, beside the module's option.
  - The refusal of a certificate under a second root no longer advises a ``rotate_ca`` that would be refused too.
  - The refusal to restart a server without persistence says that ``site`` has to apply ``save`` or ``appendonly``.
  - A cluster with too many hosts on one machine is no longer advised to have fewer replicas, which rarely helped.
  - The refusal of a Vault address without TLS says that only the module takes ``allow_http``.
