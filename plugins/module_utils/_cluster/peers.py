"""Other nodes as the user names them."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import KeyfleetError
from .nodes import Node, canonical, endpoints

_BUS_OFFSET = 10000


@dataclass(frozen=True)
class Peer:
    """A host and its ports, with the addresses that the host has as seen from this node."""

    host: str
    port: int
    bus_port: int
    addresses: tuple[str, ...]

    @classmethod
    def from_option(cls, option: str, value: Mapping[str, Any]) -> Peer:
        """Check and resolve an entry of ``meet``, or ``replica_of``."""
        host, port = value["host"], value["port"]
        ports = {"port": port}
        if "bus_port" in value:
            ports["bus_port"] = port + _BUS_OFFSET if value["bus_port"] is None else value["bus_port"]
        for name, number in ports.items():
            if not 0 < number < 65536:
                raise KeyfleetError(f"{option}: the {name} of {host} comes to {number}. Give one from 1 to 65535.")
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise KeyfleetError(
                f"{option}: this node cannot resolve '{host}'. Correct the name, or give an IP address."
            ) from None
        # IPv4 first: a name often has an IPv6 address on which the server does not listen.
        found.sort(key=lambda entry: entry[0] != socket.AF_INET)
        return cls(host, port, ports.get("bus_port", 0), tuple(str(entry[4][0]) for entry in found))

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def find(self, view: Mapping[str, Any]) -> Node | None:
        """Return the member at this address. A node that was replaced may linger there, failing, so it comes last."""
        wanted = {(canonical(host), self.port) for host in (self.host, *self.addresses)}
        found = [node for node in view["nodes"] if "handshake" not in node["flags"] and wanted & endpoints(node)]
        return min(found, key=lambda node: "fail" in node["flags"], default=None)
