"""Who is connected as some users."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .._acl.user import DEFAULT
from .._connection import Client
from .._rotation.connections import other_clients

_MOST = 200


def describe_connections(client: Client, users: Collection[str], default_is_open: bool) -> dict[str, Any]:
    """A connection that has yet to log in is listed under ``default``, and shows by having had no command run."""
    found = [
        {"user": one["user"], "address": one["addr"], "name": one["name"], "age": int(one["age"]), "kind": _kind(one)}
        for one in (other_clients(client, users)[1] if users else [])
        if default_is_open or one["user"] != DEFAULT or one.get("tot-cmds") != "0"
    ]
    # Peers come first, so that many clients cannot hide them.
    found.sort(key=lambda one: one["kind"] == "client")
    return {"connections": found[:_MOST], "connection_count": len(found)}


def _kind(fields: Mapping[str, str]) -> str:
    if "S" in fields["flags"] and "O" not in fields["flags"]:
        return "replica"
    return "sentinel" if fields["name"].startswith("sentinel-") else "client"
