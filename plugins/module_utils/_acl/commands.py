"""Which commands a set of rights allows, and which of those amount to control of the server. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from .._errors import KeyfleetError, did_you_mean
from .rules import Rights, Selector

ADMIN_COMMANDS = (
    # They change users.
    *("acl|setuser", "acl|deluser", "acl|load", "acl|save", "config|set"),
    # They show passwords or their hashes.
    *("acl|list", "acl|getuser", "config|get"),
    # They run code in the server.
    *("module|load", "module|loadex", "module|unload", "debug"),
    # They read or replace all data, whatever the key patterns say.
    *("sync", "psync", "monitor", "replicaof", "slaveof"),
    *("cluster|meet", "cluster|replicate", "cluster|reset", "cluster|setslot"),
    *("sentinel|set", "sentinel|config", "sentinel|monitor"),
)
ADMIN_CATEGORIES = ("admin", "dangerous", "slow")
_ROLE_COMMANDS = ("acl|setrole", "acl|delrole")
# They change nothing and show no hash. Any other ACL subcommand that a server has in @admin counts as control of it.
_ACL_READERS = ("acl|log", "acl|users", "acl|dryrun", "acl|roles", "acl|getrole", "acl|digest")

_PLAIN_NAME = re.compile(r"[+-]@?[a-z_.|-]{1,40}")


@dataclass(frozen=True)
class Catalog:
    """The commands that a server has, with subcommands as ``config|set``, and the members of each category."""

    commands: frozenset[str]
    categories: Mapping[str, frozenset[str]]

    @cached_property
    def containers(self) -> frozenset[str]:
        """The commands that have subcommands."""
        return frozenset(name.partition("|")[0] for name in self.commands if "|" in name)

    @cached_property
    def controlling(self) -> list[str]:
        """The admin commands that this server has, with those that it adds to ACL, such as ACL SETROLE."""
        of_acl = {command for command in self.categories.get("admin", ()) if command.startswith("acl|")}
        added = sorted(of_acl.difference(ADMIN_COMMANDS, _ACL_READERS))
        return [*(command for command in ADMIN_COMMANDS if command in self.commands), *added]

    @cached_property
    def _admin_commands(self) -> dict[tuple[str, ...], list[str]]:
        """Those that each list of command rules allows. Many users differ only in their patterns."""
        return {}

    def admin_commands(self, rights: Rights) -> list[str]:
        """Return the admin commands that the rights allow."""
        known = self._admin_commands
        for selector in rights.selectors:
            if selector.commands not in known:
                known[selector.commands] = [each for each in self.controlling if self.selector_allows(selector, each)]
        granted = {command for selector in rights.selectors for command in known[selector.commands]}
        return sorted(granted, key=self.controlling.index)

    def name_of(self, command: Sequence[str]) -> str:
        """Return the name under which rules know a command that is given with its arguments."""
        return "|".join(command[: 2 if command[0].lower() in self.containers else 1]).lower()

    def allows(self, rights: Rights, command: str) -> bool:
        """Tell whether the command may be run with at least some arguments."""
        return any(self.selector_allows(selector, command) for selector in rights.selectors)

    def selector_allows(self, selector: Selector, command: str, first_argument: str | None = None) -> bool:
        """Find the last rule that covers the command. Without ``first_argument``, any first argument counts."""
        names = {command, command.partition("|")[0]}
        for rule in reversed(selector.commands):
            name = rule[1:]
            if name.startswith("@"):
                covered = name == "@all" or not names.isdisjoint(self.categories.get(name[1:], ()))
            else:
                parent, separator, argument = name.partition("|")
                narrowed = (
                    bool(separator) and parent == command and rule[0] == "+" and first_argument in (None, argument)
                )
                covered = name in names or narrowed
            if covered:
                return rule[0] == "+"
        return False

    def find_unknown(self, rights: Rights) -> str | None:
        """Return the first command rule that the server would not accept."""
        rules = (rule for selector in rights.selectors for rule in selector.commands)
        return next((rule for rule in rules if not self._knows(rule)), None)

    def describe_unknown(self, rule: str) -> str:
        """Name a rule from find_unknown, unless it looks more like a misplaced password than a misspelt name."""
        if not _PLAIN_NAME.fullmatch(rule):
            return "one of the commands or categories in its rules. Check their spelling and the server's version."
        known = [*self.commands, *(f"@{category}" for category in self.categories)]
        return f"the rule '{rule}'. Check its spelling and the server's version.{did_you_mean(rule[1:], known)}"

    def _knows(self, rule: str) -> bool:
        name = rule[1:]
        if name.startswith("@"):
            return name == "@all" or name[1:] in self.categories
        parent = name.partition("|")[0]
        return name in self.commands or (rule[0] == "+" and parent in self.commands and parent not in self.containers)


def _catalog_of(*commands: str) -> Catalog:
    return Catalog(frozenset(commands), dict.fromkeys(ADMIN_CATEGORIES, frozenset(commands)))


BUILT_IN = _catalog_of(*ADMIN_COMMANDS)
_BUILT_IN_WITH_ROLES = _catalog_of(*ADMIN_COMMANDS, *_ROLE_COMMANDS)


def assumed_catalog(rights: Rights) -> Catalog:
    """Stand in for a server that cannot be asked. An older one takes no rule that denies the commands of roles."""
    named = any(rule[1:] in _ROLE_COMMANDS for selector in rights.selectors for rule in selector.commands)
    return _BUILT_IN_WITH_ROLES if named or rights.roles else BUILT_IN


def refuse_escalation(name: str, rights: Rights, catalog: Catalog) -> None:
    """Fail if the rights include an admin command, by whatever category or selector."""
    if granted := catalog.admin_commands(rights):
        more = f" and {len(granted) - 4} more" if len(granted) > 4 else ""
        raise KeyfleetError(
            f"User '{name}': the rules grant {', '.join(map(spell, granted[:4]))}{more}, with which it could take over "
            "the server or read all of it. End the rules, and each selector, with -@admin; or set allow_admin: true."
        )


def refuse_escalation_by_role(name: str, role: str, rights: Rights | None, catalog: Catalog) -> None:
    """A user's own rules cannot take away what a role grants, so the advice is another."""
    granted = ", ".join(map(spell, catalog.admin_commands(rights)[:4])) if rights else "rules that are not understood"
    if granted:
        raise KeyfleetError(
            f"User '{name}': its role '{role}' grants {granted}, with which it could take over the server or read all "
            "of it. Take the role out of its rules, narrow the role with ACL SETROLE, or set allow_admin: true."
        )


def spell(command: str) -> str:
    """Return ``config|set`` as people type it."""
    return command.replace("|", " ").upper()
