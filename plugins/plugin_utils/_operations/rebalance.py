"""rebalance: bring a cluster to its number of shards, with even slots, and spread over machines and zones.

The work is done in rounds, each planned from a new inspection, until one finds nothing left. A round that makes a
node join ends there, since the node's id is known only afterwards.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._cluster.slots import expand
from ...module_utils._errors import KeyfleetError
from .._model.actions import Action, OnAllNodes, OnNode
from .._model.fleet import Fleet
from .._model.plan import Change, Ending, Plan, Request
from .._resources.inspection import Wait, inspect
from .._resources.slots import Follow, ResetReplica, WaitUntilLost
from .._resources.store import read_store
from .._topology import cluster_slots, health, stale
from .._topology.cluster_shape import plan_shape
from .._topology.links import Join, plan_links
from .._topology.member import Member
from .._validation.coverage import missed_members
from .._validation.fleet import require_manageable, require_sound_specs
from .._validation.running_versions import require_one_format
from .._wording import by_message, first_lines, name_some, refuse
from .shared import preview, slot_moves, summary
from .shared.link_work import link_nodes
from .shared.links import wait_for_links
from .shared.switchovers import promote

_ROUNDS = ["round"] * 7


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        if (mode := fleet.spec.topology.mode) != "cluster":
            raise KeyfleetError(f"rebalance is for a cluster, and valkey_topology_mode is {mode}. Run it on a cluster.")
        return Plan([read_store(fleet), inspect()], then=_ROUNDS)
    _require_whole_cluster(fleet)
    require_one_format(fleet)
    work = Work(fleet)
    if request.check_mode or not work.changes:
        ending = Ending([*summary.summarise(fleet, request), *_describe_shards(fleet)], changed=bool(work.changes))
        return Plan([preview.show(work.changes), *work.slots.checks], ending=ending)
    if not request.later:
        left = by_message((each.host, f"Still to do: {each.text}.") for each in work.changes)
        raise KeyfleetError("\n".join(left) + " Check whether something else changes this cluster, and run again.")
    actions, changes = work.next_round()
    shown = [] if request.done else [preview.show(work.changes)]
    return Plan([*shown, *actions, inspect()], then=request.later, changes=changes)


def _require_whole_cluster(fleet: Fleet) -> None:
    require_manageable(fleet, roles=())
    if missed := missed_members(fleet):
        raise KeyfleetError(
            f"rebalance needs the whole fleet, and {name_some(missed)} did not take part. Run it when all answer, "
            "without --limit or serial; or list dead hosts in valkey_fleet_absent. For a host that is new or stopped, "
            "run site first."
        )
    require_sound_specs(fleet, roles=())
    unready = (node for node in fleet.nodes if not node.server.state.cluster or node.server.predicted("link").changed)
    refuse((node.name, "It is not set up as a member of the cluster. Run site first.") for node in unready)


class Work:
    """All that is left to do, as the last inspection shows it. The constructor raises if the run is refused."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet, topology, views = fleet, fleet.spec.topology, slot_moves.views_of(fleet)
        slots = cluster_slots.settle(views)
        self._links = plan_links(fleet, whole=True)
        joining = {host: links for host, links in self._links.items() if links.join != Join()}
        forgotten = {node_id for links in joining.values() for node_id in links.join.forget}
        self._departed = sum(each.id not in forgotten for each in stale.find(fleet))

        shards = topology.shards or sum(bool(view["slots"]) for view in views.values())
        members = [Member.of(node) for node in fleet.nodes]
        self._shape = shape = plan_shape(members, slots.holdings, shards, topology.replicas_per_shard)
        self.slots = slot_moves.carry_out(fleet, slots, cluster_slots.even_out(slots.holdings, shape.primaries))

        self._joins = [Change(host, step) for host, links in joining.items() for step in links.describe()]
        self._resets = [Change(host, "drop its copy of the data, to lead a new shard") for host in shape.detached]
        follows = [Change(host, f"replicate {primary}") for host, primary in shape.follows if host not in joining]
        self._moves = [
            *([*self.slots.changes, *follows] if shape.emptied else [*follows, *self.slots.changes]),
            *(Change(host, "take over from its primary") for host in shape.promoted),
        ]
        self.changes = [*self._joins, *self._resets, *self._moves]

    def next_round(self) -> tuple[Sequence[Action], Sequence[Change]]:
        if self._joins:
            return link_nodes(self._fleet, self._links, self._departed), self._joins
        healthy = wait_for_links(self._fleet, self._departed)
        if self._resets:
            return [healthy, *self.slots.checks, *self._reset()], self._resets
        # A new shard has its replicas before it gets data, and an old one keeps them until it has none.
        follows, slots = self._follow(), self.slots.actions[len(self.slots.checks) :]
        moves = [*slots, healthy, *follows] if self._shape.emptied else [*follows, *slots]
        promotions = [promote(host) for host in self._shape.promoted]
        return [healthy, *self.slots.checks, *moves, *promotions, healthy], self._moves

    def _reset(self) -> list[Action]:
        """Each comes back under a new id. The next round has the others forget the old one, and meet it."""
        detached, views = self._shape.detached, slot_moves.views_of(self._fleet)
        wait = WaitUntilLost([views[host]["id"] for host in detached])
        return [
            OnAllNodes.of("Take replicas out of their shards", {host: [ResetReplica()] for host in detached}),
            OnAllNodes.of("Wait until the others miss them", {host: [wait] for host in views if host not in detached}),
        ]

    def _follow(self) -> list[Action]:
        check = Wait(health.linked(self._fleet, self._departed)["server"])
        return [
            OnNode(f"Have {host} replicate {primary}", host, [Follow(self._fleet.by_name[primary].link_address), check])
            for host, primary in self._shape.follows
        ]


def _describe_shards(fleet: Fleet) -> list[str]:
    views, replicas = slot_moves.views_of(fleet), dict[str | None, list[str]]()
    for host, view in views.items():
        replicas.setdefault(view["primary_id"], []).append(host)
    lines = [
        f"{host}: {len(expand(view['slots']))} slots; replicas: {name_some(replicas.get(view['id'], ['none']))}."
        for host, view in views.items()
        if view["slots"]
    ]
    return first_lines(lines)
