---
breaking_changes:
  - >-
    ``valkey_member``, ``valkey_successor``, and the documented names that start with ``valkey_firewall_`` or
    ``valkey_backup_`` are now the collection's. Rename any variable of your own that has one of these names.
