"""From the name of a key or channel to an ACL pattern that matches it, and shows no more than its start. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from .observed import Grant, Subject

ANYTHING = "*"
WITH_AT_SIGN = "*@*"
MOST_PREFIXES = 20
"""An application has a few. More than these are taken for data, such as its customers' names."""

_LONGEST_WORD = 24
_WORD = r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z]+)"
# None of these marks means anything in a pattern, and no two come together, as in a template's braces.
_MARK = re.compile(r"[_{/:.#$-]?")
_SHAPES = (
    (re.compile(r"[^:]*@"), WITH_AT_SIGN),
    (re.compile(r"[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-"), "????????-????-*"),
    (re.compile(r"(?![0-9]+(?![0-9a-f]))[0-9a-f]{8}"), "[0-9a-f]" * 8 + "*"),
    (re.compile(r"[0-9]"), "[0-9]*"),
)
_SEPARATED = re.compile(rf"({_WORD}[_-]{_WORD}:|{_WORD}[:./|#=_}}-]).", re.DOTALL)
_NUMBERED = re.compile(rf"({_WORD})[0-9]+(?![A-Za-z0-9])")
_ALONE = re.compile(rf"{_WORD}(?![A-Za-z0-9])")


@dataclass(frozen=True)
class Need:
    """A key or channel that a command names. It stays on the node. ``access`` is empty if any will do."""

    subject: Subject
    name: bytes
    access: str = ""


def prefix_of(name: bytes) -> str:
    text = name.decode("latin-1")
    mark = "".join(_MARK.findall(text[:1])[:1])
    rest = text[len(mark) :]
    if mark == text:
        return ANYTHING
    for shape, pattern in _SHAPES:
        if shape.match(rest):
            return mark + pattern
    start = rest[: 2 * _LONGEST_WORD]
    if (found := _SEPARATED.match(start)) and len(found[1]) <= _LONGEST_WORD:
        return f"{mark}{found[1]}*"
    if (found := _NUMBERED.match(start)) and len(found[1]) <= _LONGEST_WORD:
        return f"{mark}{found[1]}[0-9]*"
    if (found := _ALONE.match(start)) and len(found[0]) <= _LONGEST_WORD:
        return f"{mark}{found[0][: min(4, len(found[0]) // 2)]}*"
    return mark + ANYTHING


def grant_for(need: Need) -> Grant:
    """PSUBSCRIBE is allowed only by its very pattern, or by ``&*``; and the empty key only by ``~*``."""
    if need.subject == "key" and not need.name:
        return Grant("key", ANYTHING, "RW")
    pattern = prefix_of(need.name)
    if need.subject == "pattern" and pattern.encode() != need.name:
        pattern = ANYTHING
    return Grant(need.subject, pattern, need.access)


class Prefixes:
    """The prefixes of one client. Once they are too many, none of that subject is shown."""

    def __init__(self) -> None:
        self._seen: dict[Subject, set[str]] = {"key": set(), "channel": set(), "pattern": set()}

    def add(self, grant: Grant) -> None:
        if len(self._seen[grant.subject]) <= MOST_PREFIXES:
            self._seen[grant.subject].add(grant.pattern)

    def shown(self, grant: Grant) -> Grant:
        """Ask again when all have been added, as a later one may have been one too many."""
        too_many = len(self._seen[grant.subject]) > MOST_PREFIXES
        return Grant(grant.subject, ANYTHING, grant.access) if too_many else grant


def spell(grants: Iterable[Grant]) -> list[str]:
    """Return the fewest rules that give these grants."""
    access: dict[tuple[Subject, str], set[str]] = {}
    for grant in grants:
        access.setdefault((grant.subject, grant.pattern), set()).update(grant.access)
    merged = [Grant(subject, pattern, "".join(sorted(letters))) for (subject, pattern), letters in access.items()]
    needed = [grant for grant in merged if not any(_covers(other, grant) for other in merged if other != grant)]
    return [_rule(grant) for grant in sorted(needed, key=lambda grant: (grant.subject != "key", grant.pattern))]


def _covers(wide: Grant, narrow: Grant) -> bool:
    if wide.subject != narrow.subject or narrow.access not in wide.access:
        return False
    return wide.pattern == ANYTHING or (wide.subject != "pattern" and narrow.pattern.startswith(wide.pattern[:-1]))


def _rule(grant: Grant) -> str:
    if grant.subject != "key":
        return f"&{grant.pattern}"
    return f"~{grant.pattern}" if grant.access == "RW" else f"%{grant.access or 'R'}~{grant.pattern}"
