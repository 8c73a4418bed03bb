"""Which hosts become primaries, and which primary each other host replicates."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field

from .member import Member

Domain = Callable[[Member], str]
"""Names the group of hosts that fail together with a host."""


def _machine(host: Member) -> str:
    return host.machine


def zone_of(host: Member) -> str:
    return f"zone {host.zone}" if host.zone else f"machine {host.machine}"


_DOMAINS = (zone_of, _machine)


@dataclass
class Shard:
    """``size`` counts the replicas, of which ``replicas`` has those that were inspected."""

    primary: Member
    size: int = 0
    replicas: list[Member] = field(default_factory=list)


def choose_primaries(hosts: Sequence[Member], shards: int, wanted: int, fixed: Collection[str] = ()) -> list[Member]:
    """Take the ``fixed`` hosts, then one host from each zone in turn, and within a zone from each machine in turn."""
    sizes = Counter(map(_machine, hosts))
    on_machine = _ranks(sorted(hosts, key=lambda host: host.name not in fixed), _machine)

    def crowds(host: Member) -> bool:
        """Whether its machine would hold half of the primaries, or more than the others have replicas for."""
        primaries = on_machine[host.name] + 1
        replicas_elsewhere = len(hosts) - shards - (sizes[host.machine] - primaries)
        return 2 * primaries >= shards or primaries * wanted > replicas_elsewhere

    ranked = sorted(hosts, key=lambda host: (host.name not in fixed, crowds(host), on_machine[host.name]))
    in_zone = _ranks(ranked, zone_of)
    ranked.sort(key=lambda host: (host.name not in fixed, crowds(host), in_zone[host.name]))
    chosen = {host.name for host in ranked[:shards]}
    return [host for host in hosts if host.name in chosen]


def _ranks(hosts: Sequence[Member], domain: Domain) -> dict[str, int]:
    """Number the hosts of each domain from 0."""
    seen: Counter[str] = Counter()
    ranks = {}
    for host in hosts:
        ranks[host.name] = seen[domain(host)]
        seen[domain(host)] += 1
    return ranks


def place_replicas(shards: Sequence[Shard], hosts: Sequence[Member], wanted: int) -> dict[str, Member]:
    """Add hosts to the shards, and return each one's primary by name. A host that fits nowhere is left out.

    The shard with fewest replicas picks next: outside its primary's zone while it can, then outside its machine.
    Up to ``wanted``, a replica in the same zone is better than none; beyond that, the zone comes before the count.
    """

    def turn(index: int, tier: int) -> tuple[int, int, int, int]:
        size = shards[index].size
        return (0 if size < wanted else 1 + tier, size, tier, index)

    pool = _Pool(hosts)
    queue = sorted(turn(index, 0) for index in range(len(shards)))
    while queue and len(pool.placed) < len(hosts):
        tier, index = heapq.heappop(queue)[2:]
        if not pool.give(shards[index], _DOMAINS[tier]):
            tier += 1
        if tier < len(_DOMAINS):
            heapq.heappush(queue, turn(index, tier))
    return {host.name: shard.primary for host, shard in pool.placed}


class _Pool:
    """The hosts without a shard, indexed by domain so that a pick does not scan them."""

    def __init__(self, hosts: Sequence[Member]) -> None:
        self.placed: list[tuple[Member, Shard]] = []
        self._free: dict[Domain, dict[str, dict[str, Member]]] = {domain: {} for domain in _DOMAINS}
        self._untried: dict[tuple[Domain, str], Iterator[int]] = {}
        for domain, groups in self._free.items():
            for host in hosts:
                groups.setdefault(domain(host), {})[host.name] = host

    def give(self, shard: Shard, domain: Domain) -> bool:
        """Give the shard a replica outside its primary's domain, if any arrangement of the hosts has one."""
        host = self._pick(shard, domain) or self._exchange(shard, domain)
        if host is None:
            return False
        self.placed.append((host, shard))
        shard.replicas.append(host)
        shard.size += 1
        return True

    def _pick(self, shard: Shard, domain: Domain) -> Member | None:
        """Take a free host; if possible one that is also apart from the shard's other replicas."""
        family = [shard.primary, *shard.replicas]
        home = {domain(shard.primary)}
        for domains, machines in ((set(map(domain, family)), ()), (home, set(map(_machine, family))), (home, ())):
            groups = (group for name, group in self._free[domain].items() if name not in domains)
            if host := next(
                (host for group in groups for host in group.values() if host.machine not in machines), None
            ):
                self._remove(host)
                return host
        return None

    def _exchange(self, shard: Shard, domain: Domain) -> Member | None:
        """Every free host is in the shard's own domain: swap one for a replica of a shard elsewhere.

        From then on each new pair has a part in that domain, so no pair needs a second look.
        """
        home = domain(shard.primary)
        for index in self._untried.setdefault((domain, home), iter(range(len(self.placed)))):
            host, other = self.placed[index]
            if home not in (domain(host), domain(other.primary)) and (substitute := self._pick(other, domain)):
                self.placed[index] = (substitute, other)
                other.replicas[other.replicas.index(host)] = substitute
                return host
        return None

    def _remove(self, host: Member) -> None:
        for domain, groups in self._free.items():
            del groups[domain(host)][host.name]
            if not groups[domain(host)]:
                del groups[domain(host)]
