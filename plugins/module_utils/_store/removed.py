"""The call removed_hosts: the store's list of the hosts that remove_node took out, and that every run leaves out."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._files import encode_document, read_document, write_atomically
from .._lock import locked

SPEC: dict[str, Any] = {
    "path": {"type": "path", "required": True},
    "add": {"type": "list", "elements": "str", "default": []},
    "drop": {"type": "list", "elements": "str", "default": []},
}

_FILE = "removed-hosts.json"
_FORMAT = 1
_REMEDY = "Restore it; or take the removed hosts out of the inventory, and delete it."


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    path = Path(params["path"], _FILE)

    def wanted() -> list[str]:
        return sorted({*read_hosts(path), *params["add"]} - {*params["drop"]})

    before = read_hosts(path)
    changed = wanted() != before
    if changed and not check_mode:
        with locked(path.parent):
            write_atomically(path, encode_document({"hosts": wanted()}, _FORMAT), mode=0o600)
    return {"changed": changed, "hosts": wanted(), "dropped": [host for host in before if host in params["drop"]]}


def read_hosts(path: Path) -> list[str]:
    document = read_document(path, _FORMAT, _REMEDY)
    hosts = document.get("hosts") if document else []
    if not isinstance(hosts, list) or not all(isinstance(host, str) for host in hosts):
        raise KeyfleetError(f"{path} is damaged: its hosts cannot be read. {_REMEDY}")
    return sorted(set(hosts))
