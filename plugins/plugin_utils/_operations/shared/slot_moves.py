"""The actions that move slots between a cluster's primaries. Pure.

An operation that takes primaries out calls ``drain``. Each plan is made from what the nodes say, so after an
interruption the same call gives what is left to do.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._acl.user import MIGRATION_PREFIX
from ....module_utils._cluster.slots import compress, expand, spell
from ....module_utils._errors import KeyfleetError
from ....module_utils._servers import Feature
from ..._model.actions import Action, Check, OnAllNodes, OnNode
from ..._model.fleet import Fleet
from ..._model.plan import Change
from ..._model.state import ClusterView, InstanceState, Memory
from ..._resources.slots import (
    CloseSlots,
    CreateAccount,
    DeleteAccounts,
    MoveSlots,
    Target,
    WaitForOwners,
    Weigh,
    Weights,
)
from ..._topology import cluster_slots
from ..._topology.cluster_slots import Move, Slots
from ..._wording import name_some, refuse


@dataclass(frozen=True)
class SlotMoves:
    """Both are empty if there is nothing to do. Check mode shows the ``changes``, and may apply the ``checks``."""

    checks: Sequence[Action]
    """Those at the start of ``actions`` that change nothing."""
    actions: Sequence[Action]
    changes: Sequence[Change]


def drain(fleet: Fleet, emptied: Collection[str]) -> SlotMoves:
    """Finish the open slots, and share those of the ``emptied`` hosts evenly among the other primaries with slots.

    Raises KeyfleetError if a target lacks the memory, or a slot's owner was not inspected. Nodes without slots may be
    dead. When the actions end, each inspected node knows the new owners. Valkey then makes an emptied primary and its
    replicas follow the last target, unless cluster-allow-replica-migration is off; so inspect again.
    """
    slots = cluster_slots.settle(views_of(fleet))
    others = [name for name, owned in slots.holdings.items() if owned and name not in emptied]
    if not others:
        raise KeyfleetError(f"No other primary could take the slots of {name_some(sorted(emptied))}. Keep one.")
    return carry_out(fleet, slots, cluster_slots.empty(slots.holdings, emptied, others))


def views_of(fleet: Fleet) -> dict[str, ClusterView]:
    return {node.name: view for node in fleet.nodes if (view := node.server.state.cluster)}


def carry_out(fleet: Fleet, slots: Slots, moves: Sequence[Move]) -> SlotMoves:
    """Return the work for the open slots, and then for the ``moves``."""
    views, every = views_of(fleet), [*slots.finished, *moves]
    checks = _check_memory(fleet, every)
    # This also stops a move that a killed run has left going.
    accounts = [name for name in views if any(user.startswith(MIGRATION_PREFIX) for user in _state(fleet, name).users)]
    closed = {name: spell(compress(each)) for name, each in slots.closed.items()}
    atomic = all(_migrates_atomically(_state(fleet, name)) for name in views)
    actions = [
        *checks,
        OnAllNodes.of("Delete the accounts of an earlier move", {name: [DeleteAccounts()] for name in accounts}),
        OnAllNodes.of("Roll back open slots", {name: [CloseSlots(ranges)] for name, ranges in closed.items()}),
        *_with_migrate(fleet, slots.finished),
        *(_move(fleet, move, atomic=True) for move in moves if atomic),
        *_with_migrate(fleet, [] if atomic else moves),
        _wait_for_owners(views, every),
    ]
    changes = [
        *(Change(name, "delete the account of an earlier move") for name in accounts),
        *(Change(name, f"roll back the open slots {name_some(ranges)}") for name, ranges in closed.items()),
        *(Change(move.source, _describe(move)) for move in every),
    ]
    return SlotMoves(checks, [action for action in actions if not action.is_empty], changes)


def _migrates_atomically(state: InstanceState) -> bool:
    has_it = state.server is not None and state.server.release.has(Feature.SLOT_MIGRATION)
    return has_it and not (state.cluster and state.cluster["unmigratable_modules"])


def _describe(move: Move) -> str:
    verb = "finish moving" if move.is_open else "move"
    return f"{verb} {len(move.slots)} slot{'s' * (len(move.slots) > 1)} to {move.target} ({name_some(move.ranges)})"


def _with_migrate(fleet: Fleet, moves: Sequence[Move]) -> Iterator[Action]:
    """One move at a time: two targets that raise their epochs at once can undo each other's claims."""
    for target in dict.fromkeys(move.target for move in moves):
        yield OnNode(f"Create an account for MIGRATE on {target}", target, [CreateAccount()])
        yield from (_move(fleet, move, atomic=False) for move in moves if move.target == target)
        yield OnNode(f"Delete the account for MIGRATE on {target}", target, [DeleteAccounts()])


def _move(fleet: Fleet, move: Move, atomic: bool) -> Action:
    node, node_id = fleet.by_name[move.target], views_of(fleet)[move.target]["id"]
    address = node.link_address
    target = Target(node.name, node_id, address.host, address.port, named=not node.server.setup.foreign_certificate)
    title = f"Move {len(move.slots)} of the slots of {move.source} to {move.target}"
    return OnNode(title, move.source, [MoveSlots(move.ranges, target, atomic)])


def _wait_for_owners(views: Mapping[str, ClusterView], moves: Sequence[Move]) -> Action:
    given: dict[str, set[int]] = {}
    for move in moves:
        given.setdefault(move.source, set()).update(move.slots)
        given.get(move.target, set()).difference_update(move.slots)
    call = WaitForOwners({views[name]["id"]: spell(compress(slots)) for name, slots in given.items()})
    return OnAllNodes.of("Wait until all nodes know the new owners", {name: [call] for name in views if moves})


def _check_memory(fleet: Fleet, moves: Sequence[Move]) -> list[Action]:
    """Refuse by the sources' average slot. Slots differ, so they are also weighed, unless all data would fit."""
    average: Counter[str] = Counter()
    most: Counter[str] = Counter()
    routes: dict[str, dict[str, list[str]]] = {}
    for move in moves:
        view, data = _state(fleet, move.source).cluster, _memory(fleet, move.source).data
        average[move.target] += data * len(move.slots) // max(len(expand(view["slots"] if view else ())), 1)
        most[move.target] += data
        routes.setdefault(move.source, {}).setdefault(move.target, []).extend(move.ranges)
    refuse(_lacking(fleet, average))
    if not any(_lacking(fleet, most)):
        return []
    return [OnAllNodes.of("Weigh the slots", {name: [Weigh(each)] for name, each in routes.items()}), TargetsHaveRoom()]


@dataclass(frozen=True)
class TargetsHaveRoom(Check):
    title: str = "Check that the targets have the memory"

    def verify(self, fleet: Fleet) -> None:
        sizes: Counter[str] = Counter()
        for results in fleet.results.values():
            weights = results.first(Weigh.label, Weights)
            sizes.update(weights.sizes if weights else {})
        refuse(_lacking(fleet, sizes))


def _lacking(fleet: Fleet, sizes: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    for name, size in sizes.items():
        memory, view = _memory(fleet, name), _state(fleet, name).cluster
        # A replica that is to lead a new shard drops its data first.
        used = memory.used - (memory.data if view and view["role"] == "replica" else 0)
        limit = min(filter(None, (memory.maxmemory, memory.machine)), default=None)
        if limit and size and used + size > limit:
            bound, remedy = ("maxmemory", "Raise maxmemory in valkey_server_settings and run site")
            if limit != memory.maxmemory:
                bound, remedy = "machine's memory", "Give it more memory"
            yield (
                name,
                f"Its new slots hold about {_megabytes(size)}, and it uses {_megabytes(used)} of its {bound} of "
                f"{_megabytes(limit)}, so no slot was moved. {remedy}, or keep more shards.",
            )


def _megabytes(size: int) -> str:
    return f"{size / 2**20:.0f} MB"


def _memory(fleet: Fleet, name: str) -> Memory:
    server = _state(fleet, name).server
    return server.memory if server else Memory()


def _state(fleet: Fleet, name: str) -> InstanceState:
    return fleet.by_name[name].server.state
