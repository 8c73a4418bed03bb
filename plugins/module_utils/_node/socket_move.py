"""The call ``socket_move`` of valkey_apply, made before and after the restart at which an instance's socket moves.

In between, the service has the directories of both sockets. So it starts even if a CONFIG REWRITE undoes the move.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._config.document import load, replace_entries
from .._config.stored import edit_for, effective
from .._lock import editing_file
from .footprint import Footprint
from .service import keep_runtime_directories

SPEC: dict[str, Any] = {
    **{name: {"type": "path", "required": True} for name in ("config_file", "node_dir", "old", "new")},
    "service": {"type": "list", "elements": "str", "required": True},
    "restarted": {"type": "bool", "required": True},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    footprint, old, new = Footprint((os.geteuid(), os.getegid()), check_mode), params["old"], params["new"]
    with editing_file(params["config_file"], check_mode):
        document = load(Path(params["config_file"]))
        if not params["restarted"]:
            keep_runtime_directories(footprint, params["service"], [old, new])
            if replace_entries(document, [edit_for(document, "unixsocket", new)], check_mode=check_mode):
                footprint.note(f"move the socket to {new}")
        else:
            current = new if effective(document.entries).get("unixsocket") == new else old
            cli = Path(params["node_dir"], "cli")
            if cli.exists():
                footprint.own_file(cli, cli.read_text().replace(f" -s {old} ", f" -s {current} "), 0o700)
            keep_runtime_directories(footprint, params["service"], [current])
    return {"changed": bool(footprint.changes), "changes": footprint.changes}
