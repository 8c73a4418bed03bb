"""The peers to which a node makes a TLS handshake, and what those handshakes say about who trusts whom. Pure."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...module_utils._cluster.nodes import ailment, canonical
from .._model.spec import HostSpec
from .._model.state import PeerHandshake
from .member import Member

_MOST_PEERS = 24
"""Checking every pair would be quadratic. Beyond this many, a node checks only its own targets and the first peers."""

_UPSTREAM = "the upstream"


@dataclass(frozen=True)
class Peer:
    host: str
    port: int
    name: str | None = None


def upstream_peers(spec: HostSpec) -> list[Peer]:
    upstream = spec.topology.upstream
    return [Peer(upstream.host, upstream.port, _UPSTREAM)] if upstream else []


def fleet_peers(hosts: Sequence[HostSpec]) -> list[Peer]:
    """Return the TLS ports that linked nodes dial. Standalone servers need not reach each other."""
    if hosts[0].topology.mode == "standalone" or hosts[0].topology.upstream:
        return upstream_peers(hosts[0])
    return [
        Peer(host.address, port, host.name)
        for host in hosts[:_MOST_PEERS]
        for port in (host.tls.port if host.has_server else None, host.topology.sentinel_port)
        if port
    ]


class Peers:
    """The peers that a node checks before it links."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._members = members

    def choose(self, targets: Collection[str]) -> list[Peer]:
        """``targets`` are the addresses that the node is about to dial. The list may include the node itself."""
        further = sorted(index for host in targets for index in self._further.get(host, ()))
        return [*self._all[:_MOST_PEERS], *(self._all[index] for index in further)]

    @cached_property
    def _all(self) -> list[Peer]:
        """The members of this run, and then the healthy nodes that only those know."""
        names: dict[tuple[str, int], str | None] = {(each.address, each.port): each.name for each in self._members}
        for member in self._members[:_MOST_PEERS]:
            for known in member.cluster["nodes"] if member.cluster else ():
                if not ailment(known) and known["address"]:
                    names.setdefault((known["hostname"] or known["address"], known["port"]), None)
            if member.replication and (primary := member.replication["primary"]):
                names.setdefault((primary["host"], primary["port"]), None)
        return [Peer(host, port, name) for (host, port), name in names.items()]

    @cached_property
    def _further(self) -> dict[str, list[int]]:
        """Where each host stands in the list, beyond the first peers."""
        positions: dict[str, list[int]] = {}
        for index in range(_MOST_PEERS, len(self._all)):
            positions.setdefault(self._all[index].host, []).append(index)
        return positions


def lacks_only_an_undeclared_address(peer: PeerHandshake, declared: Collection[str]) -> bool:
    """Whether all is well, but that the certificate lacks a dialled address which no member has ``declared``.

    Links check no names, and a cluster lists a node by IP address alone just after it has restarted or been met.
    """
    undeclared = peer.name is None and canonical(peer.host) not in declared
    return bool(undeclared and peer.trusts_peer and peer.trusted_by_peer and peer.name_matches is False)


def find_distrust(handshakes: Mapping[str, Sequence[PeerHandshake]], name_of: Callable[[str], str | None]) -> list[str]:
    """Return who distrusts whom, from each node's handshakes by its name."""
    findings: dict[tuple[str, str], str] = {}
    for name, peers in handshakes.items():
        for peer in peers:
            other = peer.name or name_of(peer.host) or f"{peer.host}:{peer.port}"
            findings.update(_findings(name, other, peer))
    return list(findings.values())[:20]


def _findings(name: str, other: str, peer: PeerHandshake) -> Iterator[tuple[tuple[str, str], str]]:
    foreign = other == _UPSTREAM
    other += f" {peer.host}:{peer.port}" if foreign else ""
    sides = ((name, other, peer.trusts_peer, peer.peer_issuer), (other, name, peer.trusted_by_peer, peer.own_issuer))
    doubts = [(who, whom, issuer) for who, whom, trusts, issuer in sides if trusts is False]
    for who, whom, issuer in doubts:
        lacks = f": it lacks the CA '{issuer}'" if issuer else ""
        advice = f"Add that CA's root to valkey_tls_trusted_cas for {who}, and run site there."
        yield (
            (who, whom),
            f"{who} distrusts the certificate of {whom}{lacks}. {advice if foreign else 'Run site on both.'}",
        )
    # Links check no names, and another fleet's certificate may well lack the one that is dialled.
    if not doubts and peer.problem and not (foreign and peer.name_matches is False):
        variable = "valkey_topology_upstream" if foreign else "valkey_server_address"
        yield (name, other), f"{name} cannot reach {other}: {peer.problem}. Check {variable} and the firewall."
