"""Whether some rights allow a command, and if not, the least that they lack. Pure.

ACL DRYRUN can only test a user that exists, and to create one would be a change.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .._acl.commands import Catalog
from .._acl.rules import Rights, Selector
from .globs import compile_glob
from .observed import Grant
from .prefixes import Need, grant_for, spell


@dataclass(frozen=True)
class Use:
    """A command as ACL sees it. ``database`` is None for one that touches no data."""

    command: str
    needs: Sequence[Need] = ()
    database: int | None = None
    first_argument: str = ""


@dataclass(frozen=True)
class Lack:
    """Rules to add at the end of a user's. A ``selector`` keeps its command from the user's other keys."""

    words: tuple[str, ...]
    grants: frozenset[Grant]
    selector: bool

    def rule(self, shown: Callable[[Grant], Grant]) -> str:
        text = " ".join([*self.words, *spell(map(shown, self.grants))])
        return f"({text})" if self.selector else text


class Validator:
    def __init__(self, rights: Rights, catalog: Catalog) -> None:
        self._selectors, self._catalog = rights.selectors, catalog
        self._named = {rule[1:] for selector in rights.selectors for rule in selector.commands}
        self._allowing: dict[tuple[str, str], list[Selector]] = {}

    def lack(self, use: Use) -> Lack | None:
        """Return None if it is allowed."""
        allowing, root = self._selectors_for(use), self._selectors[0]
        if any(_has_database(each, use) and all(_meets(each, need) for need in use.needs) for each in allowing):
            return None
        unmet = [need for need in use.needs if not _meets(root, need)]
        databases = sorted({*(root.databases or ()), *([] if use.database is None else [use.database])})
        where = [f"db={','.join(map(str, databases))}"] if root.databases is not None and databases else []
        if unmet and (root not in allowing or unmet[0].subject == "pattern"):
            return Lack((f"+{use.command}", *where), frozenset(map(grant_for, use.needs)), selector=True)
        words = [*([] if root in allowing else [f"+{use.command}"]), *([] if _has_database(root, use) else where)]
        return Lack(tuple(words), frozenset(map(grant_for, unmet)), selector=False)

    def _selectors_for(self, use: Use) -> list[Selector]:
        """Return those that allow the command. A first argument counts only if a rule such as +select|0 names it."""
        key = use.command, use.first_argument if f"{use.command}|{use.first_argument}" in self._named else ""
        if key not in self._allowing:
            self._allowing[key] = [each for each in self._selectors if self._catalog.selector_allows(each, *key)]
        return self._allowing[key]


def _has_database(selector: Selector, use: Use) -> bool:
    return selector.databases is None or use.database is None or use.database in selector.databases


def _meets(selector: Selector, need: Need) -> bool:
    if need.subject == "pattern":
        return not {"&*", f"&{need.name.decode(errors='surrogateescape')}"}.isdisjoint(selector.channels)
    if need.subject == "channel":
        return any(compile_glob(rule[1:]).fullmatch(need.name) for rule in selector.channels)
    rules = (rule.partition("~") for rule in selector.keys)
    return any(
        need.access in (access[1:] or "RW") and compile_glob(pattern).fullmatch(need.name)
        for access, _tilde, pattern in rules
    )
