"""The shards that a serving cluster is to have, and the fewest changes of role that lead there. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .cluster_layout import choose_ready, require_hosts, require_spread
from .cluster_placement import zone_of
from .cluster_slots import Holdings
from .cluster_spread import promotions_in
from .member import Member

Cost = tuple[int, ...]
_Shards = dict[str, list[Member]]
"""Each primary, followed by its replicas, by the primary's name."""


@dataclass(frozen=True)
class Shape:
    primaries: Sequence[str]
    """The hosts that share the slots."""
    emptied: Sequence[str]
    """The primaries that give up all of theirs."""
    detached: Sequence[str]
    """The replicas that leave their shards, to be among the ``primaries``."""
    follows: Sequence[tuple[str, str]]
    """Hosts with their next primaries, in the order in which they are to change."""
    promoted: Sequence[str]
    """The replicas that take over in the end, which spreads the primaries."""


def plan_shape(members: Sequence[Member], holdings: Holdings, shards: int, replicas: int) -> Shape:
    """``members`` are all that run. ``replicas`` is the number that each shard should have at least."""
    owners = [member for member in members if holdings.get(member.name)]
    resized = shards != len(owners)
    if shards > len(owners):
        require_hosts(len(members), shards, replicas)
    kept = _keep(owners, holdings, shards)
    idle = [host for host in members if not holdings.get(host.name) and not _primary_id(host)]
    groups = _group(members, [*kept, *choose_ready(members, owners, idle, shards - len(owners), replicas)])
    detached = []
    while len(groups) < shards:
        detached.append(_detach(groups, members, replicas))
    follows = _Placement(groups, replicas).improve(members)
    promoted = promotions_in(list(groups.values()))
    if resized:
        leaders = [next((host for host in shard if host in promoted), shard[0]) for shard in groups.values()]
        require_spread(members, leaders)
    emptied = [host.name for host in owners if host.name not in groups]
    return Shape(list(groups), emptied, detached, follows, [host.name for host in promoted])


def _primary_id(host: Member) -> str | None:
    return host.cluster["primary_id"] if host.cluster else None


def _keep(owners: Sequence[Member], holdings: Holdings, shards: int) -> list[Member]:
    """The primary with fewest slots goes, so a run that was interrupted goes on with the same one."""
    kept = list(owners)
    while len(kept) > shards:
        machines, zones = Counter(host.machine for host in kept), Counter(map(zone_of, kept))
        ranks = {host.name: (len(holdings[host.name]), -machines[host.machine], -zones[zone_of(host)]) for host in kept}
        kept.remove(min(reversed(kept), key=lambda host: ranks[host.name]))
    return kept


def _group(members: Sequence[Member], primaries: Sequence[Member]) -> _Shards:
    by_id = {host.cluster["id"]: [host] for host in primaries if host.cluster}
    for host in members:
        by_id.get(_primary_id(host) or "", []).append(host)
    return {shard[0].name: shard for shard in by_id.values()}


def _detach(groups: _Shards, members: Sequence[Member], wanted: int) -> str:
    """Make a shard of a replica that its own can spare, where there are fewest primaries."""
    primaries = [shard[0] for shard in groups.values()]
    machines, zones = Counter(host.machine for host in primaries), Counter(map(zone_of, primaries))
    homes = {host.name: shard for shard in groups.values() for host in shard[1:]}

    def rank(host: Member) -> Cost:
        left = len(homes[host.name]) - 2 if host.name in homes else len(members)
        return (left < min(wanted, 1), machines[host.machine], zones[zone_of(host)], -left)

    host = min((host for host in reversed(members) if host.name not in groups), key=rank)
    if host.name in homes:
        homes[host.name].remove(host)
    groups[host.name] = [host]
    return host.name


class _Placement:
    """Moves a replica, or swaps two, for as long as that makes the shards safer. Each move costs a full sync."""

    def __init__(self, groups: _Shards, wanted: int) -> None:
        self._groups, self._wanted = groups, wanted

    def improve(self, members: Sequence[Member]) -> list[tuple[str, str]]:
        before = self._primary_of()
        order = [host.name for host in members if host.name not in before and host.name not in self._groups]
        for host in (host for host in members if host.name in order):
            min(self._groups.values(), key=lambda shard: self._gain([(shard, [*shard, host])])).append(host)
        improved = True
        while improved:
            improved = False
            for shard in self._groups.values():
                change = min(self._changes(shard), key=self._gain, default=None)
                if change and self._gain(change) < self._gain([]):
                    for old, new in change:
                        order += [host.name for host in new if host not in old]
                        old[:] = new
                    improved = True
        after = self._primary_of()
        return [(name, after[name]) for name in dict.fromkeys(order) if after[name] != before.get(name)]

    def _primary_of(self) -> Mapping[str, str]:
        return {host.name: name for name, shard in self._groups.items() for host in shard[1:]}

    def _changes(self, shard: list[Member]) -> Iterator[list[tuple[list[Member], list[Member]]]]:
        """Yield the ways in which a shard can take another's replica: first for nothing, then for one of its own."""
        others = [other for other in self._groups.values() if other is not shard]
        flawed = any(self._cost(shard)[:-1])
        for other in (other for other in others if flawed or len(other) > len(shard) + 1):
            yield from ([(shard, [*shard, host]), (other, _without(other, host))] for host in other[1:])
        for other in others if flawed else ():
            for own in shard[1:]:
                for host in other[1:]:
                    yield [(shard, [*_without(shard, own), host]), (other, [*_without(other, host), own])]

    def _gain(self, change: Sequence[tuple[Sequence[Member], Sequence[Member]]]) -> Cost:
        """Return by how much it changes the cost; less is better."""
        costs = [(self._cost(old), self._cost(new)) for old, new in change]
        return tuple(sum(new[index] - old[index] for old, new in costs) for index in range(4))

    def _cost(self, shard: Sequence[Member]) -> Cost:
        """Too few machines, too few zones, hosts that share a machine, and size. No failover changes any of these."""
        machines, zones = len({host.machine for host in shard}), len(set(map(zone_of, shard)))
        return (
            max(self._wanted + 1 - machines, 0) ** 2,
            max(max(self._wanted, 1) + 1 - zones, 0) ** 2,
            len(shard) - machines,
            len(shard) ** 2,
        )


def _without(shard: Sequence[Member], host: Member) -> list[Member]:
    return [each for each in shard if each is not host]
