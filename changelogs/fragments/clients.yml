---
bugfixes:
  - >-
    ``sentinel_discovery`` allows the subscriptions and connection commands of the Go, Java, Node and .NET clients,
    which could miss a failover. Run ``site`` to update the Sentinels' users.
  - >-
    The documented application rules include what client libraries send by themselves, such as ``INFO`` and ``ROLE``.
    If you copied the earlier ones, see "What libraries need" in ``docs/clients.md``.
  - >-
    valkey_tls_vault - retry HTTP 412, 429, 502, 503 and 504, a dropped connection and a cluster without an active node,
    and honour ``Retry-After``. A login that may have used up its secret ID is not repeated.
minor_changes:
  - valkey_tls_vault - add ``retry_timeout``, which bounds the retries of each request.
