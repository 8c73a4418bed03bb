"""The primaries and slots of a new cluster, and the layouts that cannot work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ...module_utils._cluster.slots import spell, split
from ...module_utils._errors import KeyfleetError
from .cluster_placement import choose_primaries
from .member import Member

REPLICAS_VARIABLE = "valkey_topology_replicas_per_shard"
SHARDS_VARIABLE = "valkey_topology_shards"
_FEWEST_SHARDS = 3


def lay_out(members: Sequence[Member], wanted: int, declared: int | None = None) -> dict[str, list[int]]:
    """Return each primary's range by name. What an interrupted run has claimed stays where it is."""
    if declared:
        require_hosts(len(members), declared, wanted)
    shards = declared or len(members) // (wanted + 1)
    if shards < _FEWEST_SHARDS:
        raise KeyfleetError(
            f"A cluster needs {_FEWEST_SHARDS} shards to fail over, which with {REPLICAS_VARIABLE} at {wanted} takes "
            f"{_FEWEST_SHARDS * (wanted + 1)} hosts, but there are {len(members)}. Add hosts, ask for fewer replicas, "
            "or use the mode sentinel."
        )
    ranges = split(shards)
    claimed = _claims(members, ranges)
    replicas = {member.name for member in members if member.cluster and member.cluster["role"] == "replica"}
    primaries = choose_primaries(members, shards, wanted)
    names = {host.name for host in primaries}
    if not claimed.keys() <= names or replicas & names:
        primaries = choose_primaries([host for host in members if host.name not in replicas], shards, wanted, claimed)
    require_spread(members, primaries)
    taken = {first for first, last in claimed.values()}
    unclaimed = (ends for ends in ranges if ends[0] not in taken)
    return {host.name: claimed.get(host.name) or next(unclaimed) for host in primaries}


def require_hosts(hosts: int, shards: int, wanted: int) -> None:
    if hosts < shards * (wanted + 1):
        raise KeyfleetError(
            f"{SHARDS_VARIABLE} is {shards}, which with {REPLICAS_VARIABLE} at {wanted} takes "
            f"{shards * (wanted + 1)} hosts, but there are {hosts}. Add hosts and run site, or lower one of the two."
        )


def choose_ready(
    members: Sequence[Member], primaries: Sequence[Member], idle: Sequence[Member], count: int, wanted: int
) -> list[Member]:
    """Return the ``idle`` hosts that are to lead new shards. One that has replicas was chosen by an earlier run."""
    if count <= 0:
        return []
    followed = {member.cluster["primary_id"] for member in members if member.cluster}
    earlier = [host for host in idle if host.cluster and host.cluster["id"] in followed][:count]
    fixed = {host.name for host in (*primaries, *earlier)}
    chosen = {host.name for host in choose_primaries([*primaries, *idle], len(primaries) + count, wanted, fixed)}
    return [host for host in idle if host.name in chosen]


def _claims(members: Sequence[Member], ranges: list[list[int]]) -> dict[str, list[int]]:
    expected = set(map(tuple, ranges))
    claims = {member.name: member.cluster["slots"] for member in members if member.cluster and member.cluster["slots"]}
    for name, slots in claims.items():
        if len(slots) > 1 or tuple(slots[0]) not in expected:
            raise KeyfleetError(
                f"Some slots have no owner, and {name} owns {', '.join(spell(slots[:3]))}, which is not its share of "
                f"{len(ranges)} shards. site moves no slots. If a run was interrupted, finish it with the same hosts "
                f"and {REPLICAS_VARIABLE}; otherwise assign the missing slots with the module valkey_cluster."
            )
    return {name: list(slots[0]) for name, slots in claims.items()}


def require_spread(members: Sequence[Member], primaries: Sequence[Member]) -> None:
    held = Counter(host.machine for host in primaries)
    machine, count = held.most_common(1)[0]
    if 2 * count >= len(primaries) and any(member.machine != machine for member in members):
        names = ", ".join([host.name for host in primaries if host.machine == machine][:5])
        raise KeyfleetError(
            f"One machine would hold {count} of {len(primaries)} primaries ({names}). A failover needs more than half "
            "of them, so losing that machine would stop the cluster. Spread the hosts evenly over more machines."
        )


def require_one_zone_a_machine(members: Sequence[Member]) -> None:
    """Refuse zones that contradict each other, as no placement could honour them."""
    first: dict[str, Member] = {}
    for member in members:
        other = first.setdefault(member.machine, member)
        if (other.zone or None) != (member.zone or None):
            raise KeyfleetError(
                f"{other.name} and {member.name} are on one machine, but valkey_topology_zone differs between them. "
                "Give them the same zone."
            )
