"""Users on a server before Valkey 8, which lacks a few commands, and may print rules in words of its own. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._servers import LATER_CLIENT_COMMANDS
from .commands import Catalog
from .declared import DeclaredUser
from .rules import Selector
from .user import User


def without_later_commands(user: DeclaredUser, catalog: Catalog) -> DeclaredUser:
    """Granting these gives nothing where they do not exist, and the server would refuse the rule."""
    if user.wanted is None:
        return user
    void = {f"+{name}" for name in LATER_CLIENT_COMMANDS - catalog.commands}
    selectors = tuple(
        replace(each, commands=tuple(rule for rule in each.commands if rule not in void))
        for each in user.wanted.rights.selectors
    )
    return replace(user, wanted=replace(user.wanted, rights=replace(user.wanted.rights, selectors=selectors)))


def in_words_of(models: Mapping[str, User | None], found: Mapping[str, User], catalog: Catalog) -> dict[str, User]:
    """Return the found users, each with its model's command rules in place of others that allow just the same.

    Redis 7.0 keeps only which commands are allowed, and makes up rules for that when it prints or saves a user.
    """
    effects: dict[tuple[str, ...], frozenset[str]] = {}

    def by_effect(selectors: Sequence[Selector]) -> list[tuple[Selector, frozenset[str]]]:
        for each in selectors:
            if each.commands not in effects:
                effects[each.commands] = _allowed(each, catalog)
        # The first rule, +@all or -@all, decides about the commands of a module that is loaded later.
        return [(replace(each, commands=each.commands[:1]), effects[each.commands]) for each in selectors]

    result = dict(found)
    for name, wanted in models.items():
        present = found.get(name)
        if not (present and wanted) or any(catalog.find_unknown(each.rights) for each in (present, wanted)):
            continue
        selectors = wanted.rights.selectors
        if present.rights.selectors != selectors and by_effect(present.rights.selectors) == by_effect(selectors):
            result[name] = replace(present, rights=replace(present.rights, selectors=selectors))
    return result


def in_fixed_order(user: User) -> User:
    """After the categories, Redis 7.0 prints single commands in an order that is another in each process."""

    def place(rule: str) -> tuple[str, ...]:
        return () if rule[1] == "@" else tuple(rule[1:].split("|"))

    selectors = tuple(replace(each, commands=tuple(sorted(each.commands, key=place))) for each in user.rights.selectors)
    return replace(user, rights=replace(user.rights, selectors=selectors))


def _allowed(selector: Selector, catalog: Catalog) -> frozenset[str]:
    """Return the commands, and as ``select|0`` those that are allowed only with some first argument."""
    whole = {command for command in catalog.commands if catalog.selector_allows(selector, command, "")}
    narrowed = (rule[1:].partition("|") for rule in selector.commands if rule[1:] not in catalog.commands)
    return frozenset(whole).union(
        f"{command}|{argument}"
        for command, _bar, argument in narrowed
        if argument and command not in whole and catalog.selector_allows(selector, command, argument)
    )
