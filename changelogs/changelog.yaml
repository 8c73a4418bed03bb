---
ancestor: null
releases:
  0.1.0:
    changes:
      major_changes:
        - The playbook ``site`` sets up standalone servers, replication, Sentinel or a cluster, and renews certificates.
        - The playbooks ``rotate_password``, ``rotate_ca`` and ``enable_tls`` change a fleet in steps while it serves.
        - The playbook ``issue_client`` issues clients' certificates, and ``revoke`` locks a user out.
        - The playbook ``restart`` restarts a fleet one instance at a time.
        - The playbook ``audit`` reports what is insecure or will expire, as JSON, HTML and metrics.
        - Certificates come from the fleet's own CA, an intermediate, ready files or an outside signer.
        - The directory ``awx`` defines job templates, credential types, workflows and schedules for AWX.
      release_summary: The first release. Mutual TLS under one CA and least-privilege users for Valkey.
    release_date: "2026-12-25"
