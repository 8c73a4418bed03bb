"""What ``access`` has found across the fleet, as it is published in valkey_result. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._access.observed import Connections, Denial
from ...module_utils._acl.user import SYSTEM_PREFIX
from .._model.fleet import Fleet
from .._model.spec import Kind
from .instances import Instance, gather
from .proposals import Proposal, propose


@dataclass(frozen=True)
class ConnectionsRow(Connections):
    instance: str


@dataclass(frozen=True)
class DenialRow(Denial):
    instance: str
    kind: Kind


@dataclass(frozen=True)
class SampleRow:
    instance: str
    seconds: float
    commands: int
    skipped: int
    stopped: str | None


@dataclass(frozen=True)
class ShortfallRow:
    user: str
    address: str | None
    command: str
    rule: str
    count: int


@dataclass(frozen=True)
class Report:
    read: Sequence[str]
    unread: Mapping[str, str]
    connections: Sequence[ConnectionsRow]
    unused: Sequence[str]
    denials: Sequence[DenialRow]
    samples: Sequence[SampleRow]
    would_deny: Sequence[ShortfallRow]
    proposals: Sequence[Proposal]


def make_report(fleet: Fleet) -> Report:
    instances, unread = gather(fleet)
    denials = [
        DenialRow(**vars(one), instance=each.name, kind=each.kind) for each in instances for one in each.seen.denials
    ]
    return Report(
        read=[each.name for each in instances],
        unread=unread,
        connections=[
            ConnectionsRow(**vars(one), instance=each.name) for each in instances for one in each.seen.connections
        ],
        unused=_unused(instances),
        denials=sorted(denials, key=lambda row: row.age_seconds),
        samples=[
            SampleRow(each.name, one.seconds, sum(part.count for part in one.traffic), one.skipped, one.stopped)
            for each in instances
            if (one := each.seen.sample)
        ],
        would_deny=_would_deny(instances),
        proposals=propose(instances, fleet.specs),
    )


def _unused(instances: Sequence[Instance]) -> list[str]:
    used = {one.user for each in instances for one in each.seen.connections}
    sampled = {one.user for each in instances if each.seen.sample for one in each.seen.sample.traffic}
    enabled = {name for each in instances for name in each.seen.enabled if not name.startswith(SYSTEM_PREFIX)}
    return sorted(enabled.difference(used, sampled))


def _would_deny(instances: Sequence[Instance]) -> list[ShortfallRow]:
    counts: Counter[tuple[str, str, str, str]] = Counter()
    for traffic in (one for each in instances if each.seen.sample for one in each.seen.sample.traffic):
        for one in traffic.shortfalls:
            counts[traffic.user or "", traffic.address or "", one.command, one.rule] += one.count
    return [
        ShortfallRow(user, address or None, command, rule, count)
        for (user, address, command, rule), count in sorted(counts.items())
    ]
