"""The call replica_priority: making one replica Sentinel's first choice for the time of a switchover.

Sentinel takes no successor, and promotes the replica with the lowest replica-priority above 0. Giving the others 0
would leave a set that cannot fail over if the run were killed, so the successor gets 1 instead. Sentinel has the server
save that in its file, so the earlier value is kept in a file of its own until it is restored.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._config import task as config
from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from .._files import encode_document, read_document, write_atomically

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "path": {"type": "path", "required": True},
    "node_dir": {"type": "path", "required": True},
    "preferred": {"type": "bool", "required": True},
}
DIRECTIVE = "replica-priority"

_FILE = "priority.json"
_FORMAT = 1
_REMEDY = f"Delete it, set {DIRECTIVE} to what it should be, and run again."


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    path = Path(params["node_dir"], _FILE)
    earlier = read_priority(path)
    changed = params["preferred"] or earlier is not None
    if check_mode or not changed:
        return {"changed": changed}
    if params["preferred"]:
        with Client(Login.from_params(params)) as client:
            if earlier is None:
                kept = {"priority": int(client.config(DIRECTIVE)[DIRECTIVE])}
                write_atomically(path, encode_document(kept, _FORMAT), mode=0o600)
            client.call("CONFIG", "SET", DIRECTIVE, 1)
    else:
        config.run({**{name: params.get(name) for name in config.SPEC}, "settings": {DIRECTIVE: earlier}}, check_mode)
        path.unlink()
    return {"changed": True}


def read_priority(path: Path) -> int | None:
    document = read_document(path, _FORMAT, _REMEDY)
    if document is None:
        return None
    priority = document.get("priority")
    if not isinstance(priority, int):
        raise KeyfleetError(f"{path} is damaged: it has no priority. {_REMEDY}")
    return priority
