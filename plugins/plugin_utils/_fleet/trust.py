"""Whom a node shakes hands with, and what those handshakes say about who trusts whom. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .node import Data

MOST_PEERS = 24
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
        for host in hosts[:MOST_PEERS]
        for port in (host["tls"]["port"], host["topology"]["sentinel_port"])
        if port
    ]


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
