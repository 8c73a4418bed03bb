---
ancestor: null
releases:
  0.1.0:
    release_date: "2026-12-25"
    changes:
      release_summary: >-
        The first release. Mutual TLS under one CA and least-privilege users for standalone servers, replication,
        Sentinel and clusters, with rolling restarts and password rotation and revocation.
