"""Who is connected as some users."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .._acl.user import DEFAULT
from .._connection import Client
from .._rotation.connections import describe, is_silent, kind_of, other_clients

_MOST = 200
_SECONDS_TO_LOG_IN = 2


def describe_connections(client: Client, users: Collection[str], default_is_open: bool) -> dict[str, Any]:
    """A connection that has yet to log in is listed under ``default``, and shows by having had no command run.

    Where ``default`` is open, one that stays so may be a pool's, which will never log in.
    """

    def is_logging_in(one: Mapping[str, str]) -> bool:
        may_be = not default_is_open or int(one["age"]) < _SECONDS_TO_LOG_IN
        return may_be and one["user"] == DEFAULT and is_silent(one)

    everyone = other_clients(client, None)[1] if users else []
    found = [describe(one) for one in everyone if one["user"] in users and not is_logging_in(one)]
    # Peers come first, so that many clients cannot hide them.
    found.sort(key=lambda one: one["kind"] == "client")
    return {
        "connections": found[:_MOST],
        "connection_count": len(found),
        "link_source": next(
            (one["laddr"].rpartition(":")[0].strip("[]") for one in everyone if "M" in one["flags"]), None
        ),
        "watched": "sentinel" in map(kind_of, everyone),
    }
