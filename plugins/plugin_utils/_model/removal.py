"""A fleet without the hosts that remove_node has taken out, although its group may still list them. Pure."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from .fleet import Fleet
from .spec import HostSpec
from .store import REMOVED_HOSTS


@dataclass(frozen=True)
class _Listed:
    hosts: Sequence[str]
    dropped: Sequence[str] = ()


def overlooked(fleet: Fleet) -> Sequence[str]:
    """Return the hosts that the store lists as removed, and that its last reading was told to drop."""
    recorded = fleet.stored.first(REMOVED_HOSTS, _Listed)
    return recorded.dropped if recorded else ()


def without_recorded(fleet: Fleet) -> Fleet:
    recorded = fleet.stored.first(REMOVED_HOSTS, _Listed)
    return without(fleet, recorded.hosts) if recorded else fleet


def without(fleet: Fleet, hosts: Collection[str]) -> Fleet:
    """A fleet needs a spec, so one of only those hosts is merely marked."""
    removed = [host for host in fleet.members if host in hosts]
    specs = {spec.name: _spec_without(spec, removed) for spec in fleet.specs if removed and spec.name not in removed}
    if not specs:
        return replace(fleet, removed=[*fleet.removed, *removed]) if removed else fleet
    return replace(
        fleet,
        specs=list(specs.values()),
        nodes=[replace(node, spec=specs[node.name]) for node in fleet.nodes if node.name in specs],
        members=[host for host in fleet.members if host not in removed],
        removed=[*fleet.removed, *removed],
        lost=[host for host in fleet.lost if host not in removed],
        uninspected={host: why for host, why in fleet.uninspected.items() if host in specs},
        results={host: results for host, results in fleet.results.items() if host in specs},
    )


def _spec_without(spec: HostSpec, removed: Sequence[str]) -> HostSpec:
    topology, absent = spec.topology, [host for host in spec.fleet.absent if host not in removed]
    if topology.mode == "sentinel":
        gone = {host for host in removed if host in (topology.given_sentinels or removed)}
        count = topology.sentinel_count - len(gone)
        topology = replace(
            topology,
            sentinel_count=count,
            sentinels_absent=topology.sentinels_absent - len(gone.intersection(spec.fleet.absent)),
            quorum=topology.given_quorum or count // 2 + 1,
        )
    return replace(spec, fleet=replace(spec.fleet, absent=absent), topology=topology)


def describe_removed(hosts: Sequence[str]) -> str:
    return (
        f"remove_node has removed {', '.join(hosts)}, which every playbook leaves out. Take that out of the fleet's "
        f"group; or, to bring it back, run site with -e valkey_fleet_readmit={','.join(hosts)}."
    )
