"""Proving a fleet's links by new connections: one that is already open proves nothing. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._cluster.nodes import canonical
from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, Check, OnAllNodes
from ..._model.fleet import Fleet
from ..._resources.connections import Reconnect
from ..._resources.inspection import HandshakeResult, Handshakes, Wait
from ..._topology import health
from ..._topology.peers import find_distrust, lacks_only_an_undeclared_address
from .trials import NoFailedLogins


def check_trust(handshakes: Mapping[str, Handshakes]) -> list[Action]:
    calls = {host: [call] for host, call in handshakes.items() if call.peers}
    return [OnAllNodes.of("Make TLS handshakes with the peers", calls), PeersTrustEachOther()] if calls else []


def reconnect(fleet: Fleet, accounts: Sequence[str], since: str | None = None) -> list[Action]:
    calls = {node.name: [Reconnect(accounts, kind, since) for kind in node.instances] for node in fleet.nodes}
    check = NoFailedLogins("A link has the wrong password. Run site on the whole fleet.")
    return [OnAllNodes.of("Have the links log in again", calls), check] if accounts else []


def wait_for_links(fleet: Fleet, departed: int = 0) -> Action:
    checks = health.linked(fleet, departed)
    calls = {node.name: [Wait(checks[kind], kind) for kind in node.instances if kind in checks] for node in fleet.nodes}
    return OnAllNodes.of("Wait until the links are up", calls)


@dataclass(frozen=True)
class PeersTrustEachOther(Check):
    title: str = "Check that the nodes trust each other"

    def verify(self, fleet: Fleet) -> None:
        results = {host: each.first(Handshakes.label, HandshakeResult) for host, each in fleet.results.items()}
        declared = {canonical(address) for address in fleet.member_addresses.values()}
        handshakes = {
            host: [peer for peer in result.peers if not lacks_only_an_undeclared_address(peer, declared)]
            for host, result in results.items()
            if result
        }
        if problems := find_distrust(handshakes, fleet.name_of):
            raise KeyfleetError("\n".join(problems))
