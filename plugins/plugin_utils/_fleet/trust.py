"""Whom a node shakes hands with, and what those handshakes say about who trusts whom. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from ...module_utils._cluster.nodes import ailment
from .._topology.member import Member
from .node import Data

_MOST_PEERS = 24
"""Checking every pair would be quadratic. Beyond this many, a node checks only its own targets and the first peers."""

_UPSTREAM = "the upstream"


def upstream_peers(declared: Data) -> list[dict[str, Any]]:
    upstream = declared["topology"]["upstream"]
    return [{"host": upstream["host"], "port": upstream["port"], "name": _UPSTREAM}] if upstream else []


def fleet_peers(hosts: Sequence[Data]) -> list[dict[str, Any]]:
    """Return the TLS ports that linked nodes dial. Standalone servers need not reach each other."""
    topology = hosts[0]["topology"]
    if topology["mode"] == "standalone" or topology["upstream"]:
        return upstream_peers(hosts[0])
    return [
        {"host": host["address"], "port": port, "name": host["name"]}
        for host in hosts[:_MOST_PEERS]
        for port in (host["tls"]["port"], host["topology"]["sentinel_port"])
        if port
    ]


class Peers:
    """Whom a node shakes hands with before it links."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._members = members

    def choose(self, name: str, join: Data) -> list[Data]:
        targets = [*join.get("meet", []), join.get("replica_of", {}), {"host": join.get("primary_host")}]
        hosts = {target.get("host") for target in targets}
        further = sorted(index for host in hosts for index in self._further.get(host, ()))
        chosen = [*self._all[:_MOST_PEERS], *(self._all[index] for index in further)]
        return [peer for peer in chosen if peer.get("name") != name]

    @cached_property
    def _all(self) -> list[Data]:
        """The surveyed members, and then the healthy nodes that only their surveys know."""
        names: dict[tuple[str, int], str | None] = {(each.address, each.port): each.name for each in self._members}
        for member in self._members[:_MOST_PEERS]:
            for known in (member.cluster or {}).get("nodes", []):
                if not ailment(known) and known["address"]:
                    names.setdefault((known["hostname"] or known["address"], known["port"]), None)
            if member.replication and (primary := member.replication["primary"]):
                names.setdefault((primary["host"], primary["port"]), None)
        return [
            {"host": host, "port": port, **({"name": name} if name else {})} for (host, port), name in names.items()
        ]

    @cached_property
    def _further(self) -> dict[str | None, list[int]]:
        """Where each host stands in the list, beyond the first peers."""
        positions: dict[str | None, list[int]] = {}
        for index in range(_MOST_PEERS, len(self._all)):
            positions.setdefault(self._all[index]["host"], []).append(index)
        return positions


def judge_trust(names: Sequence[str], results: Sequence[Data], addresses: Data) -> list[str]:
    """Return who distrusts whom, from the hosts' results of valkey_info."""
    return distrust({name: result.get("peers", []) for name, result in zip(names, results)}, addresses)


def distrust(peers: Mapping[str, Sequence[Data]], addresses: Data) -> list[str]:
    """Take each node's handshakes by its name. ``addresses`` names unsurveyed hosts."""
    findings: dict[tuple[str, str], str] = {}
    for name, handshakes in peers.items():
        for peer in handshakes:
            other = peer["name"] or addresses.get(peer["host"]) or f"{peer['host']}:{peer['port']}"
            findings.update(_findings(name, other, peer))
    return list(findings.values())[:20]


def _findings(name: str, other: str, peer: Data) -> Iterator[tuple[tuple[str, str], str]]:
    foreign = other == _UPSTREAM
    other += f" {peer['host']}:{peer['port']}" if foreign else ""
    sides = ((name, other, "trusts_peer", "peer_issuer"), (other, name, "trusted_by_peer", "own_issuer"))
    doubts = [(who, whom, peer[issuer]) for who, whom, trusts, issuer in sides if peer[trusts] is False]
    for who, whom, issuer in doubts:
        lacks = f": it lacks the CA '{issuer}'" if issuer else ""
        advice = f"Add that CA's root to valkey_tls_trusted_cas for {who}, and run site there."
        yield (
            (who, whom),
            f"{who} distrusts the certificate of {whom}{lacks}. {advice if foreign else 'Run site on both.'}",
        )
    # Links check no names, and another fleet's certificate may well lack the one that is dialled.
    if not doubts and peer["problem"] and not (foreign and peer["name_matches"] is False):
        variable = "valkey_topology_upstream" if foreign else "valkey_server_address"
        yield (name, other), f"{name} cannot reach {other}: {peer['problem']}. Check {variable} and the firewall."
