---
minor_changes:
  - >-
    ``valkey_clients`` names applications' hosts. ``site``, the new playbook ``clients`` and the new role
    ``valkey_client`` give each a key, a certificate, the password and the fleet's endpoints, and restart its services.
  - >-
    ``rotate_password`` and ``rotate_ca`` carry declared applications along, and the step ``all`` then makes a whole
    rotation without cutting a client off.
  - >-
    ``valkey_acl_max_password_days`` sets a maximum age for generated passwords. ``audit`` reports older ones, and
    ``valkey_acl_only_due`` rotates them.
  - >-
    With ``valkey_tls_revocable_clients``, ``revoke`` refuses a single client certificate, given by
    ``valkey_client_name``, ``valkey_client_serial`` or ``valkey_client_cert``. Release 0.1.0 cannot read a store or a
    node on which this was turned on.
  - >-
    ``issue_client`` takes ``valkey_output_owner``, ``valkey_output_group`` and ``valkey_client_name``, and leaves no
    ``.gitignore`` on another host than the controller.
  - >-
    ``audit.json`` lists the client certificates with their serial numbers and fingerprints.
  - >-
    AWX gains the templates ``clients``, ``rotate_due`` and ``revoke_certificate``, and daily schedules for the first two.
  - valkey_tls_pki - add ``client_root`` and ``revoke``, and ``revocable``, ``user`` and the authority ``old`` for a certificate.
  - valkey_tls_node - add ``client_roots``, ``keep_client_roots``, ``revoked`` and ``gitignore``.
  - valkey_acl_rotation - add ``drain_seconds``.
  - valkey_secret - return when each password was ``created``.
  - valkey_secret - add ``opened_by``.
breaking_changes:
  - >-
    ``valkey_clients``, ``valkey_client_name``, ``valkey_client_serial``, ``valkey_client_cert``,
    ``valkey_client_revocable``, ``valkey_client_drain_seconds``, ``valkey_output_owner``, ``valkey_output_group`` and
    ``valkey_access_sample_seconds`` are now the collection's. Rename any variable of your own that has one of these names.
