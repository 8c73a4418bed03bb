"""What site, enable_tls and the removal of a host do to the firewalls. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ....module_utils._packages.offers import Offers
from ..._model.actions import Action, Call, Check, OnAllNodes, OnNodes, Say
from ..._model.fleet import Fleet, Node
from ..._model.plan import Change, Plan
from ..._model.platforms import platform_of
from ..._model.spec import Step
from ..._resources.firewall import (
    AmendFirewall,
    ApplyFirewall,
    RemoveFirewall,
    bus_ports,
    client_ports,
    policy_for,
    restricts,
)
from ..._resources.service import AskForPackages, Install
from ..._topology.links import NodeLinks
from ..._validation.coverage import why_partial
from ..._validation.firewall import away_from, compare
from ..._wording import by_message, name_some, refuse

_PACKAGE = "nftables"
_WARN = "Warn of ports that the hosts' own firewalls close"


def plan_leaving(fleet: Fleet, leaving: Collection[str]) -> Plan:
    """Shut the hosts that are ``leaving`` out of all others, and remove their own firewalls.

    So is any other that is no longer a member, as one may be named by its address. Any inspection will do. Apply the
    actions once the services of those hosts have stopped: they may be repeated, and change nothing else in a firewall.
    """
    guarded = [node.name for node in fleet.nodes if node.has_firewall]
    staying, gone = [each for each in guarded if each not in leaving], [each for each in guarded if each in leaving]
    names, amend = sorted(leaving), AmendFirewall([each for each in fleet.members if each not in leaving])
    actions = [
        OnAllNodes.of("Close the firewalls to the hosts that leave", {host: [amend] for host in staying}),
        OnAllNodes.of("Remove the firewalls of the hosts that leave", {host: [RemoveFirewall()] for host in gone}),
    ]
    changes = [
        *(Change(host, f"change the firewall: no longer admit {name_some(names)}") for host in staying),
        *(Change(host, "remove the firewall") for host in gone),
    ]
    return Plan([each for each in actions if not each.is_empty], changes=changes) if names else Plan()


def plan_firewalls(fleet: Fleet, check_mode: bool = False) -> Plan:
    """Bring each to its spec. Raises if that is refused. The fleet must have been inspected ``with_firewall``."""
    differences = {node.name: compare(node, fleet) for node in fleet.nodes}
    refuse((host, reason) for host, each in differences.items() for reason in each.refusals)
    apply = ApplyFirewall(fleet.members, away_from(fleet))
    calls: dict[str, list[Call]] = {
        node.name: [apply if restricts(node.spec) else RemoveFirewall()]
        for node in fleet.nodes
        if differences[node.name].steps
    }
    managers = _lacking_nft(fleet)
    changes = [Change(host, f"install {_PACKAGE}") for host in managers]
    changes += [Change(host, step) for host, each in differences.items() for step in each.steps]
    actions = [*([] if check_mode else _install(managers)), OnNodes.of("Update the firewalls", calls)]
    return Plan(actions, changes=changes) if changes else Plan()


def _lacking_nft(fleet: Fleet) -> dict[str, str]:
    """Return the package manager of each such machine, by the host that acts for it."""
    managers = {}
    for nodes in fleet.machines:
        lacking = [node for node in nodes if restricts(node.spec) and node.firewall and not node.firewall.has_nft]
        if lacking and (platform := platform_of(lacking[0].host.os)):
            managers[lacking[0].name] = platform.manager
    return managers


def _install(managers: Mapping[str, str]) -> list[Action]:
    questions = {host: [AskForPackages(manager, [_PACKAGE], [])] for host, manager in managers.items()}
    installs = [
        Install([host for host in managers if managers[host] == manager], manager, [_PACKAGE], [], "Install nftables")
        for manager in sorted(set(managers.values()))
    ]
    return [OnNodes.of("Ask for nftables", questions), NftablesIsOffered(), *installs] if managers else []


@dataclass(frozen=True)
class NftablesIsOffered(Check):
    title: str = "Check that nftables is on offer"

    def verify(self, fleet: Fleet) -> None:
        answers = {host: results.first(AskForPackages.label, Offers) for host, results in fleet.results.items()}
        refuse(
            (host, f"The firewall needs the package {_PACKAGE}. {each.problem or 'Enable a repository that has it.'}")
            for host, each in answers.items()
            if each and _PACKAGE not in each.offered
        )


def require_admitted(fleet: Fleet, links: Mapping[str, NodeLinks], updating: bool) -> None:
    """Refuse a join unless every firewall admits the newcomer first. ``updating``: whether this run sees to them."""
    if fleet.spec.topology.upstream or not any(restricts(spec) for spec in fleet.specs):
        return
    joining = [
        host
        for host, each in links.items()
        if each.join.targets or (each.monitor and not fleet.by_name[host].monitored)
    ]
    if partial := why_partial(fleet):
        reason = (
            f"Every member's firewall must admit this host before it joins, and this run is partial: {partial}. Run "
            "site when all answer, without --limit or serial; or list dead hosts in valkey_fleet_absent."
        )
        refuse((host, reason) for host in joining)
    if joining and not updating:
        stored = [node.firewall.stored for node in fleet.nodes if node.firewall and node.firewall.stored]
        reason = "Not every member's firewall admits this host yet. Run site with the tag valkey_firewall first."
        refuse((host, reason) for host in joining if any(host not in each.members for each in stored))


def warn_of_closed_ports(fleet: Fleet) -> Say:
    """Comes before the changes, since a closed port may make one of them fail."""
    lines = by_message((node.name, each) for node in fleet.nodes for each in _closed(node, _ports_in_use(node)))
    return Say(_WARN, lines)


def notices(fleet: Fleet) -> list[str]:
    """Return lines for the summary."""
    lines = by_message((node.name, each) for node in fleet.nodes for each in _notices(node, fleet))
    if (absent := fleet.spec.fleet.absent) and any(restricts(spec) for spec in fleet.specs):
        lines.append(f"The firewall of {name_some(absent)} admits no newer member. Run site as soon as that is back.")
    return lines


def _notices(node: Node, fleet: Fleet) -> Iterator[str]:
    yield from _closed(node, _ports_in_use(node))
    if node.spec.firewall.enabled and not restricts(node.spec):
        yield "The firewall restricts nothing, as there is no cluster bus. Set valkey_firewall_clients."
    elif node.firewall and (absent := fleet.spec.fleet.absent):
        admitted = policy_for(node, absent, absent).members
        if unknown := [name for name in absent if name in fleet.members and name not in admitted]:
            yield f"No IP address is known for {name_some(unknown)}. Run site on the whole fleet when that is back."


def _ports_in_use(node: Node) -> set[int]:
    return bus_ports(node.spec) | client_ports(node.spec)


def _closed(node: Node, ports: Collection[int]) -> Iterator[str]:
    for each in node.firewall.closed if node.firewall else ():
        if each.port in ports:
            yield f"WARNING: {each.firewall} closes port {each.port}. Open it with '{each.command}'."


def around_tls_step(fleet: Fleet, step: Step) -> tuple[Say, Action, Action]:
    """Return a warning, and the actions before and after a step of enable_tls. An open port is always restricted."""
    before: dict[str, list[Call]] = {}
    after: dict[str, list[Call]] = {}
    warnings = []
    for node in fleet.nodes:
        moving = [each.spec for each in node.instances.values() if each.spec.stage]
        secure, plain = {each.tls_port for each in moving}, {each.plain_port or 0 for each in moving}
        opening = secure if step in ("add", "all") else set()
        closing = secure if step == "abort" else plain if step in ("remove", "all") else set()
        warnings += [(node.name, each) for each in _closed(node, opening)]
        if (stored := node.firewall and node.firewall.stored) and stored.clients is not None:
            # After a kill the record may be ahead of the kernel.
            behind = not (node.firewall and node.firewall.in_force)
            if opening and (behind or opening - set(stored.client_ports)):
                before[node.name] = [AmendFirewall(opening=sorted(opening))]
            if closing and (behind or closing & set(stored.client_ports)):
                after[node.name] = [AmendFirewall(closed=sorted(closing))]
    return (
        Say(_WARN, by_message(warnings)),
        OnAllNodes.of("Restrict the TLS ports before they open", before),
        OnAllNodes.of("Take the closed ports out of the firewalls", after),
    )
