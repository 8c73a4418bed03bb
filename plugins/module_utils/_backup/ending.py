"""The call ``backup_ending``: delete a node's copy of the snapshot, and note a backup that has been made."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._lock import discard
from .marks import LastBackup, write_mark

SPEC: dict[str, Any] = {
    "staging": {"type": "path", "required": True},
    "node_dir": {"type": "path", "required": True},
    "made": {"type": "dict", "options": {"time": {}, "place": {}}},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    discard(Path(params["staging"]))
    if params["made"]:
        write_mark(Path(params["node_dir"]), LastBackup(**params["made"]))
    return {"changed": True}
