"""What an instance keeps about itself under /etc/keyfleet/<instance>/<kind>. Needs only the standard library."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from .._errors import FormatError, KeyfleetError
from .._files import encode_document, read_bytes, read_document

ROOT = "/etc/keyfleet"
CLI = "/usr/local/bin/keyfleet-cli"
CLI_LINK = "/usr/bin/keyfleet-cli"
"""For a platform whose sudo does not search /usr/local/bin."""
DEFAULT_INSTANCE = "default"
INSTANCE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}")
OPERATOR = "keyfleet-operator"
PASSWORD_FILE = "operator.password"
CERTIFICATE_FILE = "operator.crt"
KEY_FILE = "operator.key"
OVERLAP_FILE = "operator.overlap.json"
RECORD_FILE = "node.json"
FIREWALL_FILE = "firewall.json"
"""Beside the directories of the kinds, on a host that has a firewall."""
HAND_BACK_FILE = "hand-back.json"
"""Exists from a primary's switchover before a restart until it is the primary again."""
RESTORE_FILE = "restore.json"
"""Exists from before a restore replaces any data until the fleet is healthy again."""
UPGRADE_DIRECTORY = "upgrade"
"""Exists until an instance's upgrade is done. Its link ``program`` leads to the program from before."""

_FORMAT = 1
_OF_REDIS = ("service", "bin_dir")
_REMEDY = "Delete it and run again."


def read_record(directory: Path) -> dict[str, Any] | None:
    """Return the values that were last recorded, or None where no instance has been set up."""
    document = read_document(directory / RECORD_FILE, _FORMAT, _REMEDY)
    if document is None:
        return None
    values = document.get("declared")
    if not isinstance(values, dict):
        return {}
    ports = values.get("plain_ports", {})
    if not isinstance(ports, dict) or not all(type(port) is int and 0 <= port <= 65535 for port in ports.values()):
        raise KeyfleetError(f"{directory / RECORD_FILE} is damaged: its plaintext ports cannot be read. {_REMEDY}")
    redis = values.get("redis")
    if redis is not None and not (isinstance(redis, dict) and all(type(redis.get(key)) is str for key in _OF_REDIS)):
        raise KeyfleetError(f"{directory / RECORD_FILE} is damaged: its names of Redis cannot be read. {_REMEDY}")
    return values


def refuse_later_record(directory: Path) -> None:
    """A damaged record may be replaced, but not one that a later release wrote."""
    try:
        read_record(directory)
    except KeyfleetError as error:
        if isinstance(error, FormatError):
            raise


def owes_hand_back(directory: Path) -> bool:
    return read_document(directory / HAND_BACK_FILE, _FORMAT, _REMEDY) is not None


def has_firewall(directory: Path) -> bool:
    return (directory.parent / FIREWALL_FILE).exists()


def is_half_restored(directory: Path) -> bool:
    """Whether a restore was interrupted before it had replaced this server's files, and perhaps after others'."""
    mark = read_document(directory / RESTORE_FILE, _FORMAT, _REMEDY)
    return mark is not None and mark.get("replaced") is not True


def read_certificate(directory: Path) -> str | None:
    """Return the operator's certificate in PEM, if it has one."""
    return (read_bytes(directory / CERTIFICATE_FILE) or b"").decode(errors="replace") or None


def encode_record(values: dict[str, Any]) -> bytes:
    return encode_document({"declared": values}, _FORMAT)
