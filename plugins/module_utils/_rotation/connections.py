"""The connections of some users, and closing them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from .._connection import Client, parse_info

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

    def describe(self) -> dict[str, Any]:
        return {"user": self.user, "address": self.address, "name": self.name, "age": self.age}


def parse_client(line: str) -> dict[str, str]:
    """Return the fields of a line of CLIENT LIST."""
    return dict(word.split("=", 1) for word in line.split(" ") if "=" in word)


def other_clients(client: Client, users: Collection[str]) -> tuple[int, list[dict[str, str]]]:
    """Return the server's time, and the users' other connections, picked here as 8.x has no CLIENT LIST USER."""
    # In a round trip of its own, so that the server first notices the connections which this task has just closed.
    own = client.call("CLIENT", "ID")
    info, listing = client.call_many([("INFO", "server"), ("CLIENT", "LIST")])
    return int(parse_info(info)["server_time_usec"]) // 1_000_000, [
        one
        for one in map(parse_client, listing.split("\n"))
        if one.get("user") in users and int(one["id"]) != own and _CLOSING_FLAGS.isdisjoint(one["flags"])
    ]


def list_connections(client: Client, users: Collection[str]) -> list[Connection]:
    """Return the users' connections other than this one."""
    now, clients = other_clients(client, users)
    return [
        Connection(int(one["id"]), one["user"], one["addr"], one["name"], int(one["age"]), now - int(one["age"]))
        for one in clients
    ]


def close_connections(client: Client, connections: Sequence[Connection]) -> int:
    """Return how many were still there to close."""
    return sum(client.call_many(("CLIENT", "KILL", "ID", connection.number) for connection in connections))
