"""Who is connected, by the port that they came in through."""

from __future__ import annotations

from collections.abc import Mapping

from .._connection import Client
from .._rotation.connections import kind_of, parse_client

ARMED_NAME = "keyfleet-flip"
"""How the name of an armed process's connection starts."""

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
        if _IGNORED_FLAGS.isdisjoint(one["flags"]) and not one["name"].startswith(ARMED_NAME):
            port = int(one["laddr"].rpartition(":")[2])
            plain = port == ports["plain"] if ports["plain"] else port != ports["tls"]
            found["plain" if plain else "tls"].append(one)
    return found


def close(client: Client, connections: list[Fields]) -> None:
    client.call_many(("CLIENT", "KILL", "ID", one["id"]) for one in connections)
