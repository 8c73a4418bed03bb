"""Who is connected as some users."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from .._acl.user import DEFAULT
from .._connection import Client
from .._rotation.connections import describe, other_clients

_MOST = 200


def describe_connections(client: Client, users: Collection[str], default_is_open: bool) -> dict[str, Any]:
    """A connection that has yet to log in is listed under ``default``, and shows by having had no command run."""
    found = [
        describe(one)
        for one in (other_clients(client, users)[1] if users else [])
        if default_is_open or one["user"] != DEFAULT or one.get("tot-cmds") != "0"
    ]
    # Peers come first, so that many clients cannot hide them.
    found.sort(key=lambda one: one["kind"] == "client")
    return {"connections": found[:_MOST], "connection_count": len(found)}
