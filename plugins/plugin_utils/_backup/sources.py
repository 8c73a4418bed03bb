"""Which server each shard's snapshot is taken from. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._cluster.slots import SLOTS, expand
from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from .._model.fleet import Fleet, Node
from .._topology.member import Member
from .._topology.replication import current_primary
from .._wording import name_some

_RUN_SITE = "Run site, and then this again."


@dataclass(frozen=True)
class Source:
    host: str
    replica: bool
    offset: int
    """How far its primary had come, which a replica has to reach first."""
    slots: Sequence[Sequence[int]] = ()


def usable_servers(fleet: Fleet) -> list[Node]:
    return [node for node in fleet.servers if _is_usable(node)]


def choose_sources(fleet: Fleet) -> list[Source]:
    """Return a source for every shard, or raise: a backup that lacks one must not push a whole one out."""
    nodes, topology = usable_servers(fleet), fleet.spec.topology
    if topology.mode == "standalone":
        present = {*(node.name for node in nodes), *fleet.spec.fleet.absent}
        if missing := [name for name in fleet.members if name not in present]:
            raise KeyfleetError(_lacking(name_some(missing), fleet))
        return [_source(node, []) for node in nodes]
    if topology.mode == "cluster":
        return _in_cluster(nodes, fleet)
    primary = _primary(nodes, fleet)
    replicas = [node for node in nodes if _is_in_sync(node) and (not primary or _follows(node, primary))]
    if not (primary or replicas):
        raise KeyfleetError(_lacking("the primary or a replica in sync with it", fleet))
    return [_source(primary, replicas)]


def _in_cluster(nodes: Sequence[Node], fleet: Fleet) -> list[Source]:
    views = [(node, view) for node in nodes if (view := node.server.state.cluster)]
    # The shards are not read in one instant, so a key that moves could be in no snapshot.
    if moving := [node.name for node, view in views if view["role"] == "primary" and view["open_slots"]]:
        raise KeyfleetError(
            f"A slot is being moved on {name_some(moving)}. Finish that with rebalance; then run again."
        )
    sources = [
        _source(
            primary,
            [node for node, each in views if each["primary_id"] == view["id"] and _is_in_sync(node)],
            view["slots"],
        )
        for primary, view in views
        if view["role"] == "primary" and view["slots"]
    ]
    owned = [expand(each.slots) for each in sources]
    if lacking := SLOTS - len(set().union(*owned)):
        raise KeyfleetError(_lacking(f"the primary of {lacking} slots", fleet))
    if sum(map(len, owned)) > SLOTS:
        raise KeyfleetError("Two primaries claim the same slots. Run again when the cluster has settled.")
    return sorted(sources, key=lambda each: each.slots[0][0])


def _primary(nodes: Sequence[Node], fleet: Fleet) -> Node | None:
    """Return the primary if it is in this run. A server that Sentinel has replaced may still take itself for one."""
    leaders = [node for node in nodes if not node.server.primary]
    named = current_primary([Member.of(node) for node in fleet.nodes])
    if named is None and len(leaders) > 1:
        raise KeyfleetError(f"{name_some([node.name for node in leaders])} are not linked. {_RUN_SITE}")
    return next((node for node in leaders if named is None or node.link_address == Address.of(named)), None)


def _source(primary: Node | None, replicas: Sequence[Node], slots: Sequence[Sequence[int]] = ()) -> Source:
    """Prefer the replica that is furthest ahead."""
    if replicas or not primary:
        return Source(max(replicas, key=_offset).name, True, _offset(primary) if primary else 0, slots)
    return Source(primary.name, False, 0, slots)


def _offset(node: Node) -> int:
    return view["offset"] if (view := node.server.state.replication) else 0


def _follows(node: Node, primary: Node) -> bool:
    return node.server.primary == primary.link_address


def _is_in_sync(node: Node) -> bool:
    return bool((view := node.server.state.replication) and view["link_up"])


def _is_usable(node: Node) -> bool:
    state = node.server.state
    return bool(state.logged_in and state.record and state.server and not state.server.loading)


def _lacking(what: str, fleet: Fleet) -> str:
    return (
        f"No backup was made, since this run cannot read {what}. It needs servers that site has set up, that run, and "
        "that are not left out by --limit or serial."
        + "".join(f" {host}: {why}" for host, why in list(fleet.uninspected.items())[:3])
    )
