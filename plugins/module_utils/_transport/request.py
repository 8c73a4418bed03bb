"""The options of valkey_transport that ask for a stage, checked. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._config.declared import Settings, parse_content
from .._errors import KeyfleetError
from .._replication.address import Address, require_port
from .peers import Peer, moved


@dataclass(frozen=True)
class Request:
    stage: str
    plain_port: int
    tls_port: int
    material: Settings = field(repr=False)
    optional: list[str]
    peers: list[Peer]
    disconnect: bool
    seconds: float

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Request:
        ports = params["plain_port"], params["tls_port"]
        require_port("plain_port", ports[0])
        require_port("tls_port", ports[1])
        if ports[0] == ports[1]:
            raise KeyfleetError(f"plain_port and tls_port are both {ports[0]}. TLS needs a port of its own.")
        material = parse_content(params["content"] or "")
        if other := [name for name in material if not name.startswith("tls-")]:
            raise KeyfleetError(f"content sets '{other[0]}', which is not a TLS directive. Set it with valkey_config.")
        peers = [Peer(**peer) for peer in params["peers"] or []] or [Peer(*ports)]
        optional, disconnect = params["optional"] or [], bool(params["disconnect"])
        return cls(params["stage"], *ports, material, optional, peers, disconnect, params["wait_timeout"])

    def primary(self, address: Address, *, secure: bool) -> Address:
        """Return where a primary is dialled at this stage."""
        found = moved(address, self.peers, secure=secure)
        if found is None:
            raise KeyfleetError(f"peers does not tell the two ports of the primary {address}. Add it, with its host.")
        return found
