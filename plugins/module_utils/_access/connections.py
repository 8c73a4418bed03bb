"""Who is connected, from CLIENT LIST."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from .._acl.server import Server
from .._acl.user import DEFAULT
from .._connection import Client
from .._rotation.connections import is_silent, kind_of, parse_client
from .lines import SOCKET
from .observed import Connections, Transport

_LONGEST_LIBRARY = 64


@dataclass(frozen=True)
class Connection:
    number: int
    origin: str
    """As in a line of MONITOR."""
    user: str
    kind: str
    """``client``, ``replica``, ``sentinel``, or ``primary`` for a replica's own link."""
    library: str
    local_port: str
    last_command: str
    silent: bool
    """Whether it has had no command run, and so may be listed as ``default`` without having logged in."""


def parse_connection(line: str) -> Connection:
    one = parse_client(line)
    return Connection(
        number=int(one["id"]),
        origin=SOCKET if "U" in one["flags"] else one["addr"],
        user=one["user"],
        kind="primary" if "M" in one["flags"] else kind_of(one),
        library=f"{one.get('lib-name', '')} {one.get('lib-ver', '')}".strip()[:_LONGEST_LIBRARY],
        local_port=one["laddr"].rpartition(":")[2],
        last_command=one["cmd"],
        silent=is_silent(one),
    )


def list_connections(client: Client) -> list[Connection]:
    return [parse_connection(line) for line in client.call("CLIENT", "LIST").split("\n") if line]


def address_of(origin: str) -> str:
    """Return it without its port."""
    return origin.rpartition(":")[0].strip("[]") or origin


def has_logged_in(connection: Connection, server: Server) -> bool:
    return connection.user != DEFAULT or not connection.silent or server.users[DEFAULT].is_open


def group(connections: Iterable[Connection], server: Server, tls_port: str) -> list[Connections]:
    def transport(one: Connection) -> Transport:
        return "socket" if one.origin == SOCKET else "tls" if one.local_port == tls_port else "plaintext"

    alike = Counter(
        (one.user, address_of(one.origin), one.library, transport(one), one.kind != "client")
        for one in connections
        if one.kind != "primary" and has_logged_in(one, server)
    )
    return [Connections(*fields, count) for fields, count in sorted(alike.items())]
