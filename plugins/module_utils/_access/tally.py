"""What each sender has used, in bounded memory. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from .connections import address_of
from .observed import Grant, Shortfall, Traffic
from .prefixes import Prefixes, grant_for
from .senders import Sender
from .validator import Lack, Use, Validator

_MOST_SHORTFALLS = 200
_MOST_SOURCES = 500


@dataclass
class Tally:
    validator: Validator | None
    """Has the sender's declared rules, if there are any."""
    count: int = 0
    older_connections: int = 0
    admin: set[str] = field(default_factory=set)
    _sources: set[str] = field(default_factory=set)
    _commands: set[str] = field(default_factory=set)
    _prefixes: Prefixes = field(default_factory=Prefixes)
    _grants: set[Grant] = field(default_factory=set)
    _lacks: Counter[tuple[str, Lack]] = field(default_factory=Counter)

    def add(self, use: Use, origin: str | None) -> None:
        self.count += 1
        if origin and len(self._sources) < _MOST_SOURCES:
            self._sources.add(address_of(origin))
        self._commands.add(use.command)
        for grant in map(grant_for, use.needs):
            if grant not in self._grants:
                self._prefixes.add(grant)
                self._grants.add(self._prefixes.shown(grant))
        if self.validator and (lack := self.validator.lack(use)):
            key = use.command, Lack(lack.words, frozenset(map(self._prefixes.shown, lack.grants)), lack.selector)
            if key in self._lacks or len(self._lacks) < _MOST_SHORTFALLS:
                self._lacks[key] += 1

    def traffic(self, sender: Sender, dangerous: Collection[str]) -> Traffic:
        shortfalls: Counter[tuple[str, str]] = Counter()
        for (command, lack), count in self._lacks.items():
            shortfalls[command, lack.rule(self._prefixes.shown)] += count
        return Traffic(
            user=sender.user,
            address=sender.address,
            count=self.count,
            commands=sorted(self._commands),
            grants=sorted(set(map(self._prefixes.shown, self._grants))),
            dangerous=sorted(self._commands.intersection(dangerous)),
            admin=sorted(self.admin),
            older_connections=self.older_connections,
            shortfalls=[Shortfall(*key, count) for key, count in sorted(shortfalls.items())],
            sources=sorted(self._sources),
        )
