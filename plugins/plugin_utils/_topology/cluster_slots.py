"""Which slots go from which primary to which, so that as few as possible move. Pure."""

from __future__ import annotations

import heapq
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._cluster.nodes import label
from ...module_utils._cluster.slots import SLOTS, compress, expand, spell
from ...module_utils._errors import KeyfleetError
from .._model.state import ClusterView

Holdings = Mapping[str, Collection[int]]
"""The slots of each primary, by host."""


@dataclass(frozen=True)
class Move:
    source: str
    target: str
    slots: Sequence[int]
    is_open: bool = False
    """Whether it finishes a move that somebody began with MIGRATE."""

    @property
    def ranges(self) -> list[str]:
        return spell(compress(self.slots))


@dataclass
class Slots:
    """Who has which slots once the open ones are dealt with, and how."""

    holdings: dict[str, set[int]]
    finished: list[Move] = field(default_factory=list)
    closed: dict[str, list[int]] = field(default_factory=dict)
    """By host, the slots that only lose their mark, and stay with their owner."""


def settle(views: Mapping[str, ClusterView]) -> Slots:
    """Finish each open slot, as some of its keys may be on the target. One whose target is gone is rolled back."""
    holdings = {name: expand(view["slots"]) for name, view in views.items() if view["slots"]}
    _require_one_owner(views, holdings)
    owners = {slot: name for name, slots in holdings.items() for slot in slots}
    marks = [(name, mark) for name, view in views.items() if view["role"] == "primary" for mark in view["open_slots"]]
    targets: dict[int, str] = {}
    # The owner's word counts first: that is where it sends its clients.
    for name, mark in sorted(marks, key=lambda each: each[1]["state"] != "migrating"):
        slot, owned = mark["slot"], owners[mark["slot"]] == name
        if mark["state"] == "migrating" and owned and (target := _host_of(mark["peer"], views, name, slot)):
            targets[slot] = target
        elif mark["state"] == "importing" and not owned:
            targets.setdefault(slot, name)
    slots, pairs = Slots(holdings), dict[tuple[str, str], list[int]]()
    for name, mark in marks:
        slot = mark["slot"]
        if slot not in targets or name not in (owners[slot], targets[slot]):
            slots.closed.setdefault(name, []).append(slot)
    for slot, target in sorted(targets.items()):
        pairs.setdefault((owners[slot], target), []).append(slot)
        holdings[owners[slot]].remove(slot)
        holdings.setdefault(target, set()).add(slot)
    slots.finished = [Move(source, target, each, is_open=True) for (source, target), each in pairs.items()]
    return slots


def even_out(holdings: Holdings, primaries: Sequence[str]) -> list[Move]:
    """Give the ``primaries`` all slots, with one more or less. Those that have most keep the odd ones."""
    share, odd = divmod(SLOTS, len(primaries))
    ranked = sorted(primaries, key=lambda name: -len(holdings.get(name, ())))
    return _moves(holdings, {name: share + (rank < odd) for rank, name in enumerate(ranked)})


def empty(holdings: Holdings, emptied: Collection[str], others: Sequence[str]) -> list[Move]:
    """Give each slot of the ``emptied`` to the one of the ``others`` that has fewest. No other slot moves."""
    counts = sorted((len(holdings[name]), name) for name in others)
    for _slot in range(sum(len(holdings.get(name, ())) for name in emptied)):
        heapq.heapreplace(counts, (counts[0][0] + 1, counts[0][1]))
    shares = {name: len(slots) for name, slots in holdings.items() if name not in emptied}
    return _moves(holdings, {**shares, **{name: count for count, name in counts}})


def _moves(holdings: Holdings, shares: Mapping[str, int]) -> list[Move]:
    """A primary gives its highest slots, so that ranges stay whole where they can."""
    lacking = {name: count - len(holdings.get(name, ())) for name, count in sorted(shares.items())}
    takers = [name for name, count in lacking.items() if count > 0]
    moves = []
    for source, slots in holdings.items():
        spare = sorted(slots)[shares.get(source, 0) :]
        while spare:
            target = takers[0]
            given, spare = spare[: lacking[target]], spare[lacking[target] :]
            moves.append(Move(source, target, given))
            lacking[target] -= len(given)
            takers = takers if lacking[target] else takers[1:]
    return moves


def _require_one_owner(views: Mapping[str, ClusterView], holdings: Holdings) -> None:
    owned = {slot for slots in holdings.values() for slot in slots}
    if len(owned) == sum(map(len, holdings.values())) == SLOTS:
        return
    inspected = {view["id"] for view in views.values()}
    known = max(views.values(), key=lambda view: len(view["nodes"]))["nodes"] if views else ()
    if absent := next((node for node in known if node["slots"] and node["id"] not in inspected), None):
        raise KeyfleetError(
            f"No slot is moved while {label(absent)} owns some and is not in this run. Bring it back, or wait for its "
            "replica to take over; then run again."
        )
    raise KeyfleetError(
        "No slot is moved while some have no owner, or two. During a failover or a migration that passes in seconds, "
        "so run again. Otherwise run site."
    )


def _host_of(node_id: str, views: Mapping[str, ClusterView], owner: str, slot: int) -> str | None:
    """Return the primary of the shard to which a slot is on its way, or None if that shard is gone."""
    known = {node["id"]: node for node in views[owner]["nodes"]}
    node = known.get(node_id)
    node = known.get(node["primary_id"]) if node and node["primary_id"] else node
    if node is None or {"fail", "noaddr"} & set(node["flags"]):
        return None
    host = next((name for name, view in views.items() if view["id"] == node["id"]), None)
    if host is None:
        raise KeyfleetError(
            f"Slot {slot} is on its way from {owner} to {label(node)}, which is not in this run and may hold some of "
            "its keys. Include that node, and run again."
        )
    return None if host == owner else host
