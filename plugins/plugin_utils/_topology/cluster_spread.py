"""Which replicas to promote, so that a cluster's primaries are spread as they are when it is formed. Pure."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

from ...module_utils._cluster.slots import SLOTS
from .cluster_placement import zone_of
from .member import Member

Move = tuple[int, Member]
"""A shard, by its index, and its next primary."""


def plan_promotions(members: Sequence[Member]) -> list[Member]:
    """Return the replicas to promote: none if the fullest machine and zone would stay as full as they are.

    The members must include every primary, since the machine of any other is unknown.
    """
    return promotions_in(_shards(members))


def promotions_in(shards: Sequence[Sequence[Member]]) -> list[Member]:
    """The same for shards that are given, each as a primary followed by its replicas."""
    layout = _Layout(shards)
    before = layout.worst()
    layout.improve()
    if not layout.worst() < before:
        return []
    return [primary for primary, shard in zip(layout.primaries, shards) if primary is not shard[0]]


def crowded_machine(members: Sequence[Member]) -> list[Member]:
    """Return the primaries of a machine whose loss would leave too few for a failover, if there are other machines."""
    primaries = [shard[0] for shard in _shards(members)]
    held = Counter(host.machine for host in primaries)
    crowded = [host for host in primaries if 2 * held[host.machine] >= len(primaries) > 2]
    return crowded if len({member.machine for member in members}) > 1 else []


def _shards(members: Sequence[Member]) -> list[list[Member]]:
    """Return each primary, followed by its replicas that are in step. Nothing, unless they have all slots."""
    views = [(member, member.cluster) for member in members if member.cluster]
    if sum(last - first + 1 for _member, view in views for first, last in view["slots"]) != SLOTS:
        return []
    shards = {view["id"]: [member] for member, view in views if view["slots"]}
    for member, view in views:
        if view["primary_id"] in shards and view["primary_link"] == "up":
            shards[view["primary_id"]].append(member)
    return list(shards.values())


class _Layout:
    """First no machine holds half of the primaries; then the zones are even; then the machines."""

    def __init__(self, shards: Sequence[Sequence[Member]]) -> None:
        self._shards = shards
        self.primaries = [shard[0] for shard in shards]
        self._most_on_a_machine = (len(shards) - 1) // 2
        self._in_zone = Counter(map(zone_of, self.primaries))
        self._on_machine: dict[str, set[int]] = defaultdict(set)
        for index, primary in enumerate(self.primaries):
            self._on_machine[primary.machine].add(index)
        self._machines: dict[str, dict[str, None]] = defaultdict(dict)
        for host in (host for shard in shards for host in shard):
            self._machines[zone_of(host)][host.machine] = None

    def worst(self) -> tuple[int, int, int]:
        loads = [len(shards) for shards in self._on_machine.values()]
        excess = sum(max(0, load - self._most_on_a_machine) for load in loads)
        return excess, max(self._in_zone.values(), default=0), max(loads, default=0)

    def improve(self) -> None:
        improved = True
        while improved:
            improved = False
            # A search that fails would fail again from each machine on its way that is as full, in the same zone.
            searched: set[tuple[str, str | None, int]] = set()
            for index in range(len(self._shards)):
                source = self.primaries[index]
                start = (source.zone, len(self._on_machine[source.machine]))
                if (source.machine, *start) in searched:
                    continue
                left = {source.machine}
                chains = self._chains(source, left)
                if chain := next((each for each in chains if self._is_better(source, each[-1][1])), None):
                    for move in chain:
                        self._take(*move)
                    improved = True
                else:
                    searched.update((machine, *start) for machine in left)

    def _chains(self, source: Member, left: set[str]) -> Iterator[list[Move]]:
        """Yield the shortest way to each other machine, and note in ``left`` those that were tried as a start.

        Each move but the last makes room by a further one: from the same machine, or from a fuller one in its zone.
        """
        reached, levels = {source.machine}, set()
        waiting: deque[tuple[str, list[Move]]] = deque([(source.machine, [])])
        while waiting:
            machine, chain = waiting.popleft()
            for index in sorted(self._on_machine[machine]):
                elsewhere = (host for host in self._shards[index] if host.machine != machine)
                for host in (host for host in elsewhere if host.machine not in reached):
                    reached.add(host.machine)
                    longer, load = [*chain, (index, host)], len(self._on_machine[host.machine])
                    yield longer
                    others = () if (zone_of(host), load) in levels else self._machines[zone_of(host)]
                    levels.add((zone_of(host), load))
                    fuller = (other for other in others if len(self._on_machine[other]) > load)
                    for onward in (each for each in (host.machine, *fuller) if each not in left):
                        left.add(onward)
                        waiting.append((onward, longer))

    def _is_better(self, source: Member, target: Member) -> bool:
        """Compare what one primary finds at the target with what it leaves behind at the source."""
        left, found = len(self._on_machine[source.machine]) - 1, len(self._on_machine[target.machine])
        zone_left = self._in_zone[zone_of(source)] - 1
        zone_found = zone_left if zone_of(source) == zone_of(target) else self._in_zone[zone_of(target)]
        return (found >= self._most_on_a_machine, zone_found, found) < (
            left >= self._most_on_a_machine,
            zone_left,
            left,
        )

    def _take(self, index: int, host: Member) -> None:
        former, self.primaries[index] = self.primaries[index], host
        self._on_machine[former.machine].remove(index)
        self._on_machine[host.machine].add(index)
        self._in_zone[zone_of(former)] -= 1
        self._in_zone[zone_of(host)] += 1
