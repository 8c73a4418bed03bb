"""The ACL roles of Valkey 9.2: named rights that a user has beside its own. They are read, never changed. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Optional

from .rules import Dialect, Rights, RuleError, parse_rights
from .user import User, split_line

ROLE = "role"

Roles = Mapping[str, Optional[Rights]]
"""By name. None stands for a role that is not understood."""


def role_lines(lines: Iterable[str]) -> list[str]:
    """Return those lines of an ACL file or of ACL LIST that define a role."""
    return [line for line in lines if split_line(line, ROLE)]


def parse_roles(lines: Iterable[str], dialect: Dialect | None = None) -> Roles:
    roles: dict[str, Rights | None] = {}
    for name, words in filter(None, (split_line(line, ROLE) for line in lines)):
        roles[name] = _parse_role(words, dialect)
    return roles


def all_rights(user: User, roles: Roles) -> Rights | None:
    """Return a user's rights with its roles' as further selectors; None if any of them is unknown."""
    if not user.readable:
        return None
    held = [role for name in user.rights.roles if (role := roles.get(name))]
    if len(held) < len(user.rights.roles):
        return None
    selectors = tuple(selector for rights in (user.rights, *held) for selector in rights.selectors)
    return replace(user.rights, selectors=selectors, roles=())


def _parse_role(words: Sequence[str], dialect: Dialect | None) -> Rights | None:
    try:
        return parse_rights(words, replace(dialect or Dialect(), roles=False))
    except RuleError:
        return None
