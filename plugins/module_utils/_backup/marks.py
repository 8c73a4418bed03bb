"""What a node notes of the fleet's last backup, and of a restore that is not finished."""

from __future__ import annotations

import re
from dataclasses import asdict, dataclass
from pathlib import Path

from .._errors import KeyfleetError
from .._files import encode_document, read_document, write_atomically
from .._node.record import RESTORE_FILE
from .manifest import TIME

LAST_BACKUP_FILE = "last-backup.json"

_FORMAT = 1
_REMEDY = "Delete it and run again."


@dataclass(frozen=True)
class LastBackup:
    time: str
    place: str


@dataclass(frozen=True)
class RestoreMark:
    backup: str
    replaced: bool
    """Whether this node's files are the backup's by now."""


def read_last_backup(node_dir: Path) -> LastBackup | None:
    """One that cannot be read counts as none, and the next backup replaces it."""
    try:
        document = read_document(node_dir / LAST_BACKUP_FILE, _FORMAT, _REMEDY) or {}
    except KeyfleetError:
        return None
    time, place = str(document.get("time")), str(document.get("place"))
    return LastBackup(time, place) if re.fullmatch(TIME, time) else None


def read_restore_mark(node_dir: Path) -> RestoreMark | None:
    document = read_document(node_dir / RESTORE_FILE, _FORMAT, _REMEDY)
    return RestoreMark(str(document.get("backup")), document.get("replaced") is True) if document else None


def write_mark(node_dir: Path, mark: LastBackup | RestoreMark) -> None:
    name = LAST_BACKUP_FILE if isinstance(mark, LastBackup) else RESTORE_FILE
    write_atomically(node_dir / name, encode_document(asdict(mark), _FORMAT))
