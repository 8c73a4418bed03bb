"""The entries of ACL LOG, each with the least that would allow it, and without the name of its key. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._acl.server import Server
from .._connection import pairs
from .._rotation.connections import parse_client
from .commands import Command
from .connections import address_of, parse_connection
from .observed import Denial
from .prefixes import Need, Prefixes
from .validator import Lack, Use, Validator

_RULE_REASONS = ("command", "key", "channel", "database")


@dataclass(frozen=True)
class _Entry:
    denial: Denial
    """Still without its rule."""
    lack: Lack | None


def describe_denials(log: Sequence[list[Any]], server: Server, commands: Mapping[str, Command]) -> list[Denial]:
    entries = [_read(pairs(each), server, commands) for each in log]
    prefixes: dict[str | None, Prefixes] = defaultdict(Prefixes)
    for entry in entries:
        for grant in entry.lack.grants if entry.lack else ():
            prefixes[entry.denial.user].add(grant)
    alike: dict[Denial, list[Denial]] = defaultdict(list)
    for entry in entries:
        rule = entry.lack.rule(prefixes[entry.denial.user].shown) if entry.lack else None
        alike[replace(entry.denial, rule=rule, count=0, age_seconds=0)].append(entry.denial)
    return [
        replace(key, count=sum(each.count for each in same), age_seconds=min(each.age_seconds for each in same))
        for key, same in alike.items()
    ]


def _read(fields: Mapping[str, Any], server: Server, commands: Mapping[str, Command]) -> _Entry:
    reason, user = fields["reason"], server.users.get(fields["username"])
    connection = parse_connection(fields["client-info"])
    command = commands.get(fields["object"].lower() if reason == "command" else connection.last_command)
    rights = server.rights_of(user) if user else None
    lack = None
    if reason in _RULE_REASONS and command and rights:
        lack = _lack(Validator(rights, server.catalog), command, fields)
    denial = Denial(
        user=fields["username"] if user else None,
        address=address_of(connection.origin),
        reason=reason,
        command=command.name if command and reason in _RULE_REASONS else None,
        rule=None,
        admin=bool(command and is_admin(command, server)),
        count=fields["count"],
        age_seconds=int(float(fields["age-seconds"])),
    )
    return _Entry(denial, lack)


def is_admin(command: Command, server: Server) -> bool:
    return "admin" in command.flags or command.name in server.catalog.controlling


def _lack(validator: Validator, command: Command, fields: Mapping[str, Any]) -> Lack | None:
    """The log has only the first obstacle, and of a script or a transaction not the command that met it."""
    reason, name = fields["reason"], fields["object"].encode(errors="surrogateescape")
    if reason == "key":
        access = command.access if command.has_keys and fields["context"] in ("toplevel", "multi") else "RW"
        return validator.lack(Use(command.name, [Need("key", name, access)]))
    if reason == "channel":
        return validator.lack(Use(command.name, [Need("pattern" if command.name == "psubscribe" else "channel", name)]))
    if reason == "database":
        if command.name == "select" and name.isdigit():
            return validator.lack(Use(command.name, database=int(name)))
        selected = Use(command.name, database=int(parse_client(fields["client-info"])["db"]))
        return validator.lack(selected) or Lack(("alldbs",), frozenset(), selector=False)
    return validator.lack(Use(command.name))
