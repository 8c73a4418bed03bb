"""The connections of some users, and closing them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._connection import Client, parse_info

_SENTINEL = re.compile(r"sentinel-[0-9a-f]{8}-(cmd|pubsub)")
_CLOSING_FLAGS = frozenset("cA")


@dataclass(frozen=True)
class Connection:
    """``opened`` is the second in which it was opened, by the server's clock."""

    number: int
    user: str
    address: str
    name: str
    age: int
    opened: int
    kind: str

    def describe(self) -> dict[str, Any]:
        return {"user": self.user, "address": self.address, "name": self.name, "age": self.age}


def parse_client(line: str) -> dict[str, str]:
    """Return the fields of a line of CLIENT LIST."""
    return dict(word.split("=", 1) for word in line.split(" ") if "=" in word)


def kind_of(one: Mapping[str, str]) -> str:
    # MONITOR carries a replica's flag on some versions.
    if "S" in one["flags"] and "O" not in one["flags"]:
        return "replica"
    return "sentinel" if _SENTINEL.fullmatch(one["name"]) else "client"


def is_silent(one: Mapping[str, str]) -> bool:
    """Whether it has had no command run. Before Valkey 8, only one that has sent none can be told."""
    return one["tot-cmds"] == "0" if "tot-cmds" in one else one["cmd"] == "NULL"


def describe(one: Mapping[str, str]) -> dict[str, Any]:
    shown = {"user": one["user"], "address": one["addr"], "name": one["name"]}
    return {**shown, "age": int(one["age"]), "kind": kind_of(one)}


def label(described: Mapping[str, Any]) -> str:
    """Return a connection's name in messages."""
    kind = "" if described["kind"] == "client" else f"a {described['kind']} as "
    name = f" ({described['name']})" if described["name"] else ""
    return f"{kind}{described['user']} from {described['address']}{name}"


def other_clients(client: Client, users: Collection[str] | None) -> tuple[int, list[dict[str, str]]]:
    """Return the server's time, and the users' other connections, picked here as 8.x has no CLIENT LIST USER."""
    # In a round trip of its own, so that the server first notices the connections which this task has just closed.
    own = client.call("CLIENT", "ID")
    info, listing = client.call_many([("INFO", "server"), ("CLIENT", "LIST")])
    return int(parse_info(info)["server_time_usec"]) // 1_000_000, [
        one
        for one in map(parse_client, listing.split("\n"))
        if "user" in one
        and (users is None or one["user"] in users)
        and int(one["id"]) != own
        and _CLOSING_FLAGS.isdisjoint(one["flags"])
    ]


def list_connections(client: Client, users: Collection[str]) -> list[Connection]:
    """Return the users' connections other than this one."""
    now, clients = other_clients(client, users)
    return [
        Connection(
            int(one["id"]), one["user"], one["addr"], one["name"], int(one["age"]), now - int(one["age"]), kind_of(one)
        )
        for one in clients
    ]


def close_connections(client: Client, connections: Sequence[Connection]) -> int:
    """Return how many were still there to close."""
    return sum(client.call_many(("CLIENT", "KILL", "ID", connection.number) for connection in connections))
