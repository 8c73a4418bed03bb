"""How a host's firewall differs from its spec, and the reasons not to change it. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._firewall.observed import Observed
from ...module_utils._firewall.policy import Policy
from .._model.fleet import Fleet, Node
from .._model.platforms import platform_of
from .._resources.firewall import policy_for, restricts
from .._wording import name_some


@dataclass(frozen=True)
class Difference:
    steps: Sequence[str] = ()
    """What site would do, in words."""
    refusals: Sequence[str] = ()


def away_from(fleet: Fleet) -> list[str]:
    return [name for name in fleet.members if name not in fleet.by_name]


def compare(node: Node, fleet: Fleet) -> Difference:
    if node.name not in fleet.members:
        return Difference()
    if not restricts(node.spec):
        return Difference(["remove the firewall"] if node.has_firewall else [])
    if not (seen := node.firewall):
        return Difference()
    if seen.problem:
        return Difference(refusals=[f"The firewall cannot be managed here. {seen.problem}"])
    policy = policy_for(node, fleet.members, away_from(fleet))
    refusals = [*_lacks_nft(node, seen), *_unknown_members(policy, fleet)]
    return Difference(list(_steps(policy, seen)), refusals or list(_cuts(node, policy, seen, fleet)))


def _steps(policy: Policy, seen: Observed) -> Iterator[str]:
    stored = seen.stored
    if not stored:
        yield f"set up the firewall for the ports {_numbers(policy.ports)}"
        return
    parts = {
        "admit": [name for name, each in policy.members.items() if each != stored.members.get(name)],
        "no longer admit": [name for name in stored.members if name not in policy.members],
        "restrict port": [str(port) for port in policy.ports if port not in stored.ports],
        "leave port": [str(port) for port in stored.ports if port not in policy.ports],
        "set": [f"valkey_firewall_{name}" for name in ("clients", "peers") if vars(policy)[name] != vars(stored)[name]],
    }
    if policy != stored:
        details = "; ".join(f"{verb} {name_some(names)}" for verb, names in parts.items() if names)
        yield f"change the firewall: {details or 'its ports'}"
    if not seen.in_force:
        yield "load the firewall's rules, which are missing or were changed"
    if not seen.lasting:
        yield "fix the firewall's files and service"


def _numbers(ports: Sequence[int]) -> str:
    return ", ".join(map(str, ports))


def _lacks_nft(node: Node, seen: Observed) -> Iterator[str]:
    if not (seen.has_nft or platform_of(node.host.os)):
        yield "The firewall needs the program nft, which the collection cannot install here. Install nftables."


def _unknown_members(policy: Policy, fleet: Fleet) -> Iterator[str]:
    if names := [name for name in fleet.members if name not in policy.members and name not in fleet.spec.fleet.absent]:
        yield (
            f"This host finds no IP address for {name_some(names)}, so its firewall would shut that out. Make its "
            "valkey_server_address resolve here, and run without --limit; or list a dead host in valkey_fleet_absent."
        )


def _cuts(node: Node, policy: Policy, seen: Observed, fleet: Fleet) -> Iterator[str]:
    """The server's end of a connection outlasts the cut, so only those count that the rules in force let through."""
    now = seen.stored if seen.stored and seen.in_force else Policy()
    for callers in () if node.spec.firewall.disconnect else seen.callers:
        port = callers.port
        cut = set(policy.turns_away(port, callers.addresses)) - set(now.turns_away(port, callers.addresses))
        if not cut:
            continue
        members = (seen.stored or Policy()).members
        former = [name for name, each in members.items() if name not in fleet.members and cut & set(each)]
        if former:
            way_out = f"{name_some(former)} has left the inventory, but not the fleet: put it back, or remove it first."
        elif port in policy.bus_ports:
            way_out = "If that is another address of a member, add it to valkey_firewall_peers."
        else:
            way_out = (
                "If that is a client's address, add it to valkey_firewall_clients. If it is a member's, to "
                "valkey_firewall_peers."
            )
        yield (
            f"The firewall would cut off {name_some(sorted(cut))}, connected to port {port}. {way_out} To cut it off, "
            "run site with -e valkey_firewall_disconnect=true."
        )
