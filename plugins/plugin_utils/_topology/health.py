"""The health checks that a fleet must pass after a change of its links, and around each restart. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._model.fleet import Fleet
from .._model.spec import Kind, TopologySpec


@dataclass(frozen=True)
class WatchedSet:
    name: str
    peers: int
    replicas: int


@dataclass(frozen=True)
class Health:
    """The option ``wait`` of valkey_info. Unless it asks for ``healthy``, a login and loaded data are enough."""

    seconds: float
    healthy: bool = True
    members: int | None = None
    missing: int = 0
    replicas: int = 0
    sentinel: WatchedSet | None = None


def sentinels_are_broken(fleet: Fleet) -> bool:
    """Sentinels whose certificates no longer work pass no check and have no quorum to protect, until they restart."""
    handshakes = (node.sentinel.state.handshake for node in fleet.nodes if node.sentinel)
    return any(each and each.problem for each in handshakes)


def other_sentinels(topology: TopologySpec) -> int:
    """Return how many Sentinels are left while one restarts."""
    return topology.sentinel_count - topology.sentinels_absent - 1


def sentinels_needed(topology: TopologySpec) -> int:
    """A failover takes the quorum, and a majority of all Sentinels too."""
    return max(topology.quorum, topology.sentinel_count // 2 + 1)


def linked(fleet: Fleet, departed: int = 0) -> Mapping[Kind, Health]:
    """This run's nodes are linked. Only members outside the run, and those that have ``departed``, may be down."""
    nodes, missing = fleet.nodes, len(fleet.members) - len(fleet.nodes) + departed
    # A link that fails shows in seconds. Only copying a large data set takes longer.
    seconds = fleet.spec.fleet.timeout if any(node.server.has_data for node in fleet.servers) else 30
    server = Health(seconds, members=len(fleet.servers), missing=missing)
    if sentinels_are_broken(fleet):
        return {"server": server}
    peers = max(sum(node.sentinel is not None for node in nodes) - 1, 0)
    watched = WatchedSet(fleet.spec.topology.sentinel_name, peers, max(len(fleet.servers) - 1, 0))
    return {"server": server, "sentinel": Health(seconds, sentinel=watched)}


def fit_to_restart(fleet: Fleet) -> Mapping[Kind, Health]:
    """Every member that is not absent is up and linked, whether or not it is in this run."""
    topology, seconds, absent = fleet.spec.topology, fleet.spec.fleet.timeout, len(fleet.spec.fleet.absent)
    others = max(len(set(fleet.server_members) - set(fleet.spec.fleet.absent)) - 1, 0)
    replicas = int(topology.mode in ("replication", "sentinel") and others > 0)
    return {
        "server": Health(seconds, members=others + 1, missing=absent, replicas=replicas),
        "sentinel": Health(seconds, sentinel=WatchedSet(topology.sentinel_name, other_sentinels(topology), others)),
    }
