"""Which two ports belong to the instance behind an address. Pure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .._cluster.nodes import canonical
from .._replication.address import Address


@dataclass(frozen=True)
class Peer:
    """Without ``host`` it stands for every instance that has these ports."""

    plain_port: int
    tls_port: int
    host: str | None = None


def moved(address: Address, peers: Iterable[Peer], *, secure: bool) -> Address | None:
    """Return the same instance at its TLS or its plain port, or None if the peers do not tell.

    The host decides only where the port does not, because peers may know an instance by another name or address.
    """
    fitting = [peer for peer in peers if address.port in (peer.plain_port, peer.tls_port)]
    named = [peer for peer in fitting if peer.host and canonical(peer.host) == canonical(address.host)]
    ports = {peer.tls_port if secure else peer.plain_port for peer in named or fitting}
    return Address(address.host, ports.pop()) if len(ports) == 1 else None
