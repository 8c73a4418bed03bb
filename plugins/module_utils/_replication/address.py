"""Where a node is dialled."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import KeyfleetError

_HOST = re.compile(r"[A-Za-z0-9_.:%-]+")


@dataclass(frozen=True, eq=False)
class Address:
    """Equal as Valkey compares addresses: without regard to letter case, and without resolving names."""

    host: str
    port: int

    @classmethod
    def of(cls, observed: Mapping[str, Any]) -> Address:
        return cls(observed["host"], int(observed["port"]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and (self.host.lower(), self.port) == (other.host.lower(), other.port)

    def __hash__(self) -> int:
        return hash((self.host.lower(), self.port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def as_dict(self) -> dict[str, Any]:
        return {"host": self.host, "port": self.port}


def declared_primary(params: Mapping[str, Any]) -> Address | None:
    """Return the address in a module's primary_host and primary_port, if they are given."""
    require_together(params, "primary_host", "primary_port")
    if params["primary_host"] is None:
        return None
    require_host("primary_host", params["primary_host"])
    require_port("primary_port", params["primary_port"])
    return Address(params["primary_host"], params["primary_port"])


def require_together(params: Mapping[str, Any], first: str, second: str) -> None:
    if (params[first] is None) != (params[second] is None):
        raise KeyfleetError(f"Only one of {first} and {second} is set. Give both, or neither.")


def require_host(option: str, host: str) -> None:
    if not _HOST.fullmatch(host) or (":" in host and is_name(host)):
        raise KeyfleetError(f"{option} is not a host name or an IP address. Give one, without a port or brackets.")


def require_port(option: str, port: int) -> None:
    if not 0 < port < 65536:
        raise KeyfleetError(f"{option} is {port}, which is not a port. Give a number from 1 to 65535.")


def is_name(host: str) -> bool:
    """Whether a host has to be resolved."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return True
    return False
