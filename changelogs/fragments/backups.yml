---
minor_changes:
  - >-
    The new playbook ``backup`` writes a checked snapshot of each shard, from a replica where there is one, to
    ``valkey_output_dir``. It encrypts them for ``valkey_backup_recipients``, and keeps ``valkey_backup_keep`` earlier
    backups. It has a job template in AWX.
  - >-
    The new playbook ``restore`` checks the backup in ``valkey_backup_from``, sets the present data aside, and starts a
    fleet of the same shape on it. It has a job template and a credential type in AWX.
  - >-
    ``audit`` reports the age of the last backup, also as a metric, and with ``valkey_backup_max_age_hours`` finds
    ``backup-old``.
