"""Who is connected, by the port that they came in through."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._connection import Client
from .._rotation.connections import parse_client

FLIPPER = "keyfleet-flip"
"""How the name of an armed process's connection starts."""

_SENTINEL = re.compile(r"sentinel-[0-9a-f]{8}-(cmd|pubsub)")
# Closing, on the unix socket, or this server's own link to its primary.
_IGNORED_FLAGS = frozenset("cAUM")

Fields = dict[str, str]


def others(client: Client) -> list[Fields]:
    """Return the lines of CLIENT LIST, without this connection's."""
    # In a round trip of its own, so that the server first notices the connections which have just been closed.
    own = str(client.call("CLIENT", "ID"))
    return [one for one in map(parse_client, client.call("CLIENT", "LIST").split("\n")) if one.get("id", own) != own]


def by_port(client: Client, ports: Mapping[str, int]) -> dict[str, list[Fields]]:
    """Return the ``plain`` and ``tls`` connections, clients first. They outlive their port, which may then be 0."""
    found: dict[str, list[Fields]] = {"plain": [], "tls": []}
    for one in sorted(others(client), key=kind_of):
        if _IGNORED_FLAGS.isdisjoint(one["flags"]) and not one["name"].startswith(FLIPPER):
            port = int(one["laddr"].rpartition(":")[2])
            plain = port == ports["plain"] if ports["plain"] else port != ports["tls"]
            found["plain" if plain else "tls"].append(one)
    return found


def kind_of(one: Fields) -> str:
    # MONITOR carries a replica's flag on some versions.
    if "S" in one["flags"] and "O" not in one["flags"]:
        return "replica"
    return "sentinel" if _SENTINEL.fullmatch(one["name"]) else "client"


def describe(one: Fields) -> dict[str, Any]:
    shown = {"user": one["user"], "address": one["addr"], "name": one["name"]}
    return {**shown, "age": int(one["age"]), "kind": kind_of(one)}


def label(described: Mapping[str, Any]) -> str:
    """Return a connection's name in messages."""
    kind = "" if described["kind"] == "client" else f"a {described['kind']} as "
    name = f" ({described['name']})" if described["name"] else ""
    return f"{kind}{described['user']} from {described['address']}{name}"


def close(client: Client, connections: list[Fields]) -> None:
    client.call_many(("CLIENT", "KILL", "ID", one["id"]) for one in connections)
