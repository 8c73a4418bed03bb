"""From the samples of all servers to rules for each user, and for each address of ``default``. Pure."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._access.observed import Connections, Traffic
from ...module_utils._access.prefixes import ANYTHING, WITH_AT_SIGN, spell
from ...module_utils._acl.commands import spell as spell_command
from ...module_utils._acl.user import DEFAULT, SYSTEM_PREFIX
from .._model.spec import HostSpec, UserSpec
from .instances import Instance

# A client needs these sooner or later, such as SCRIPT LOAD after a failover. They reach no further data.
_COMPANIONS = {
    "multi": ("exec", "discard"),
    "watch": ("unwatch",),
    "subscribe": ("unsubscribe",),
    "psubscribe": ("punsubscribe",),
    "ssubscribe": ("sunsubscribe",),
    "evalsha": ("script|load",),
    "evalsha_ro": ("script|load",),
}


@dataclass(frozen=True)
class Entry:
    """The rest of an entry of valkey_acl_users, for a user whose password the inventory does not have to give."""

    name: str
    certificate_only: bool
    sentinel_discovery: bool
    client: bool = False


@dataclass(frozen=True)
class Proposal:
    user: str | None
    """None for connections that closed before their user could be read."""
    address: str | None
    count: int
    rules: str
    notes: Sequence[str]
    entry: Entry | None


def propose(instances: Sequence[Instance], specs: Sequence[HostSpec]) -> list[Proposal]:
    declared = {user.name: user for spec in specs for user in spec.users}
    taken = {*declared, *(name for each in instances for name in each.seen.users)}
    on_sentinels = {one.address for each in instances if each.kind == "sentinel" for one in _of_default(each)}
    discovering = on_sentinels if specs[0].topology.mode == "sentinel" else set()
    denied = {one.user for each in instances if each.kind == "server" for one in each.seen.denials if one.rule}
    proposals = []
    for (user, address), parts in sorted(_by_sender(instances).items(), key=lambda item: str(item[0])):
        if count := sum(each.count for each in parts):
            if user == DEFAULT and address:
                entry: Entry | None = Entry(_new_name(address, taken), False, address in discovering)
            else:
                entry = _entry(declared.get(user or ""))
            proposals.append(Proposal(user, address, count, _rules(parts), list(_notes(parts, user in denied)), entry))
    return proposals


def _of_default(instance: Instance) -> Iterator[Connections]:
    return (one for one in instance.seen.connections if one.user == DEFAULT and not one.peer)


def _by_sender(instances: Sequence[Instance]) -> dict[tuple[str | None, str | None], list[Traffic]]:
    """Traffic without a user goes to the only user at its address; with none there, to ``default`` if that is on."""
    sampled = [(each, one) for each in instances if each.seen.sample for one in each.seen.sample.traffic]
    users_at: dict[str | None, set[str]] = defaultdict(set)
    for connections in (one for each in instances for one in each.seen.connections if not one.peer):
        users_at[connections.address].add(connections.user)
    for _instance, traffic in sampled:
        for address in traffic.sources:
            users_at[address].update(filter(None, [traffic.user]))
    senders: dict[tuple[str | None, str | None], list[Traffic]] = defaultdict(list)
    for instance, traffic in sampled:
        likely = users_at[traffic.address] or {DEFAULT}.intersection(instance.seen.enabled)
        user = traffic.user or (min(likely) if len(likely) == 1 and not min(likely).startswith(SYSTEM_PREFIX) else None)
        senders[user, traffic.address if user in (None, DEFAULT) else None].append(traffic)
    return senders


def _new_name(address: str, taken: Collection[str]) -> str:
    name = f"client-{re.sub(r'[^0-9A-Za-z]', '-', address)}"
    names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(2)))
    return next(each for each in names if each not in taken)


def _entry(user: UserSpec | None) -> Entry | None:
    if user and user.enabled and (user.generated or user.certificate_only):
        return Entry(user.name, user.certificate_only, user.discovery, user.client)
    return None


def _rules(parts: Sequence[Traffic]) -> str:
    """PSUBSCRIBE gets a selector, so that the ``&*`` which it often needs does not open every channel to PUBLISH."""
    used = {command for each in parts for command in each.commands}
    commands = used.union(*(_COMPANIONS.get(command, ()) for command in used)) - {"psubscribe"}
    grants = [grant for each in parts for grant in each.grants]
    patterns = spell(grant for grant in grants if grant.subject == "pattern")
    words = [*spell(grant for grant in grants if grant.subject != "pattern"), *(f"+{one}" for one in sorted(commands))]
    return " ".join([*words, *([f"(+psubscribe {' '.join(patterns)})"] if patterns else [])])


def _notes(parts: Sequence[Traffic], denied: bool) -> Iterator[str]:
    wide = {grant.subject for each in parts for grant in each.grants if grant.pattern == ANYTHING}
    for subject in sorted(wide - {"pattern"}):
        yield f"It gets every {subject}, as the names have no prefix that can be shown, or too many. Narrow that."
    if any(grant.pattern.endswith(WITH_AT_SIGN) for each in parts for grant in each.grants):
        yield f"{WITH_AT_SIGN} matches every name that holds an @, also those of other applications. Narrow that."
    if "pattern" in wide:
        yield "It may listen to every channel, as PSUBSCRIBE needs its exact pattern. Put that in place of &*."
    if admin := sorted({command for each in parts for command in each.admin}):
        yield f"Left out, as they are admin commands: {_listed(admin)}. Add them yourself, with allow_admin if need be."
    if dangerous := sorted({command for each in parts for command in each.dangerous}):
        yield f"These are in @dangerous: {_listed(dangerous)}. Check that it should have them."
    if any(each.older_connections for each in parts):
        yield "It was connected before the sample, so what it sends at its start may be missing. Restart it during one."
    if denied:
        yield "It has denials, and a sample does not show denied commands. Add the rules of those that it should have."
    if count := sum(each.count for each in parts if each.user is None):
        yield f"Of the commands, {count} are known only by their address, as their connections were too brief."


def _listed(commands: Sequence[str]) -> str:
    return ", ".join(map(spell_command, commands))
