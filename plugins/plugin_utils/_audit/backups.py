"""The age of the fleet's last backup, as its nodes have noted it. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._clock import parse_since
from .document import BackupRow
from .model import Audit, Finding


def describe_last_backup(audit: Audit) -> BackupRow | None:
    noted = [subject.seen.last_backup for subject in audit.subjects if subject.seen.last_backup]
    if not noted:
        return None
    last = max(noted, key=lambda each: each.time)
    hours = max(0, int(audit.now.timestamp() - parse_since(last.time)) // 3600)
    return {"time": last.time, "place": last.place, "age_hours": hours}


def find_old_backup(audit: Audit) -> Iterator[Finding]:
    limit, last = audit.spec.backup.max_age_hours, describe_last_backup(audit)
    if limit and not (last and last["age_hours"] < limit):
        seen = f"The last one is from {last['time']}" if last else "No node knows of one"
        yield Finding("backup-old", [], f"{seen}, and valkey_backup_max_age_hours is {limit}.")
