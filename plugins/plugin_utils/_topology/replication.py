"""Who the primary of a replicated fleet is, and which hosts have yet to join it.

The primary is observed, never assumed, so that no run undoes a failover.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ...module_utils._errors import KeyfleetError, did_you_mean
from ...module_utils._replication.address import Address
from ...module_utils._replication.observe import upstream
from .._model.state import SentinelView
from .member import Member


def plan_replication(
    members: Sequence[Member], *, first_primary: str | None, whole: bool, absent: Collection[str] = ()
) -> dict[str, dict[str, Any]]:
    """Return the options of valkey_replica for each host that must join the primary, by the host's name.

    A stopped member's role is in its file, which is not inspected. Where the answer may depend on it, nobody joins.
    """
    asleep = {_address(member) for member in members if _is_asleep(member)}
    loose = [member for member in members if member.has_server and not (_is_asleep(member) or _upstream(member))]
    primary = _by_sentinels(members) or _by_links(members)
    if primary in asleep or (primary is None and asleep) or not loose:
        return {}
    if primary is None and not whole:
        _require_nothing_to_form(loose)
        return {}
    primary = primary or _address(_founder(loose, first_primary, absent))
    joiners = [member for member in loose if _address(member) != primary]
    if joiners:
        left_to_sentinel = {Address.of(known) for view in _views(members) for known in view["known_replicas"]}
        joiners = [member for member in joiners if _address(member) not in left_to_sentinel]
    _require_empty(joiners, _labels([primary], members))
    return {member.name: {"primary_host": primary.host, "primary_port": primary.port} for member in joiners}


def current_primary(members: Sequence[Member]) -> dict[str, Any] | None:
    """Return the primary's host and port, or None if nothing that was observed points to one."""
    primary = _by_sentinels(members) or _by_links(members)
    holders = [member for member in members if member.has_data]
    if primary is None and len(holders) == 1 and not any(map(_is_asleep, members)):
        primary = _address(holders[0])
    return primary.as_dict() if primary else None


def sole_server(members: Sequence[Member]) -> Address | None:
    """Return the only data server of a whole run. No link points to it while the others are absent."""
    servers = [member for member in members if member.has_server]
    return _address(servers[0]) if len(servers) == 1 and not _is_asleep(servers[0]) else None


def _by_sentinels(members: Sequence[Member]) -> Address | None:
    """The view of most Sentinels; among equals, that of the latest failover."""
    views = sorted(_views(members), key=lambda view: -view["epoch"])
    votes = Counter(Address.of(view["primary"]) for view in views)
    return votes.most_common(1)[0][0] if votes else None


def _views(members: Sequence[Member]) -> list[SentinelView]:
    """A Sentinel that is not set up has only its package's example. One with several sets may watch other fleets."""
    addresses = set(map(_address, members))
    return [
        view
        for member in members
        if member.set_up and member.sentinel
        for view in member.sentinel.values()
        if len(member.sentinel) == 1 or Address.of(view["primary"]) in addresses
    ]


def _by_links(members: Sequence[Member]) -> Address | None:
    """Where the chains of replicas end. A node that was not seen running may itself follow one that was."""
    follows = {_address(member): primary for member in members if (primary := _upstream(member))}
    ends = _ends_of_chains(follows, members)
    ends += [_address(member) for member in members if _has_replicas(member) and not _upstream(member)]
    running = {_address(member) for member in members if member.running}
    followed = set(ends)
    asleep = [_address(member) for member in members if _is_asleep(member) and _address(member) in followed]
    roots = list(dict.fromkeys([end for end in ends if end in running] or asleep[:1] or ends))
    if len(roots) > 1:
        raise KeyfleetError(
            f"The replicas follow different primaries: {_labels(roots, members)}. Decide "
            "whose data counts, send REPLICAOF with its address to the other nodes, and run again."
        )
    return roots[0] if roots else None


def _ends_of_chains(follows: Mapping[Address, Address], members: Sequence[Member]) -> list[Address]:
    """Return where each replica's chain ends. No link is walked twice."""
    ends: dict[Address, Address] = {}
    for start in follows:
        link = start
        chain: dict[Address, None] = {}
        while link in follows and link not in ends:
            if link in chain:
                raise KeyfleetError(
                    f"There is no primary: {_labels(chain, members)} replicate in a circle. Send REPLICAOF NO ONE to "
                    "the one with the newest data, and run again."
                )
            chain[link] = None
            link = follows[link]
        ends.update(dict.fromkeys(chain, ends.get(link, link)))
    return [ends[start] for start in follows]


def _founder(loose: Sequence[Member], first_primary: str | None, absent: Collection[str]) -> Member:
    """The primary of a fleet without links. One that was promoted keeps its place even if it holds no keys."""
    holders = [member for member in loose if member.has_data]
    promoted = [member for member in loose if member.replication and member.replication["promoted"]]
    names = [member.name for member in loose]
    if first_primary and first_primary not in names and not (holders or promoted):
        if first_primary in absent:
            raise KeyfleetError(
                f"valkey_topology_primary is '{first_primary}', which is in valkey_fleet_absent, and no other host is "
                f"a primary yet. Bring it back; or, if it holds no data to keep, set that variable to {names[0]}."
            )
        raise KeyfleetError(
            f"valkey_topology_primary is '{first_primary}', which is not among the fleet's hosts ({_listed(names)})."
            f"{did_you_mean(first_primary, names)} Give the inventory name of one of them."
        )
    candidates = holders or promoted or loose
    return next((member for member in candidates if member.name == first_primary), candidates[0])


def _require_nothing_to_form(loose: Sequence[Member]) -> None:
    if len(loose) > 1 or not loose[0].set_up:
        raise KeyfleetError(
            f"This run covers only {_listed(member.name for member in loose)}, and sees no replication to join. Add a "
            "host that replicates already to the limit; or, to form the set, run on the whole fleet without serial."
        )


def _require_empty(joiners: Sequence[Member], primary: str) -> None:
    if holders := [member.name for member in joiners if member.has_data]:
        raise KeyfleetError(
            f"There is data on {_listed(holders)}, which would be lost by joining the primary {primary}. Decide whose "
            "data counts; empty the others (FLUSHALL, or remove the data files while stopped) or take them out of "
            "the fleet; then run again."
        )
    if leaders := [member.name for member in joiners if _has_replicas(member)]:
        raise KeyfleetError(
            f"Replicas follow {_listed(leaders)}, but the fleet's primary is {primary}. Send them REPLICAOF with its "
            "address, and run again."
        )


def _address(member: Member) -> Address:
    return Address(member.address, member.port)


def _upstream(member: Member) -> Address | None:
    return upstream(member.replication) if member.replication else None


def _has_replicas(member: Member) -> bool:
    return bool(member.replication and member.replication["replicas"])


def _is_asleep(member: Member) -> bool:
    return member.has_server and member.set_up and not member.running


def _labels(addresses: Iterable[Address], members: Sequence[Member]) -> str:
    names = {_address(member): member.name for member in reversed(members)}
    return _listed(names.get(address, str(address)) for address in addresses)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(names)
