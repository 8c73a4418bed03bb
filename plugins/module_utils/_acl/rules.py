"""What a list of ACL rules grants, worked out as the server would, and its canonical spelling. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_KEY = re.compile(r"(?:%(R|W|RW|WR))?~(.*)", re.IGNORECASE | re.DOTALL)
_COMMAND = re.compile(r"[+-](@[\w-]+|[\w.:-]+(\|[^|]+)?)", re.ASCII)
_DATABASES = re.compile(r"db=[0-9]{1,9}(,[0-9]{1,9})*")
_ROLE_NAME = re.compile(r"""[^,'"\\]+""")
_SYNONYMS = {"allkeys": "~*", "allchannels": "&*", "allcommands": "+@all", "nocommands": "-@all"}

Numbered = tuple[int, str]


class RuleError(ValueError):
    """A rule that the server would reject. It is named by position, since a stray word may be a password."""

    def __init__(self, position: int, reason: str) -> None:
        super().__init__(f"word {position} {reason}")


class UnknownRuleError(RuleError):
    """A word that is no rule known here, though a later server may know it."""


@dataclass(frozen=True)
class Dialect:
    """What a server makes of rules: whether it has ``db=`` and roles, and whether users start with every channel."""

    databases: bool = True
    all_channels: bool = False
    roles: bool = True


@dataclass(frozen=True)
class Selector:
    """One set of permissions. Only the order of ``commands`` has a meaning, so the patterns are sorted."""

    keys: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    databases: tuple[int, ...] | None = None
    commands: tuple[str, ...] = ("-@all",)

    @property
    def reaches_all_data(self) -> bool:
        return self.keys == ("~*",) and self.channels == ("&*",) and self.databases is None

    def words(self) -> list[str]:
        """Spell the selector so that it means the same whatever acl-pubsub-default says."""
        channels = self.channels if self.channels == ("&*",) else ("resetchannels", *self.channels)
        databases = []
        if self.databases is not None:
            databases = ["db=" + ",".join(map(str, self.databases)) if self.databases else "resetdbs"]
        return [*self.keys, *channels, *databases, *self.commands]


@dataclass(frozen=True)
class Rights:
    """A user's rules. A command is allowed if any one selector allows it; the first is the root.

    ``roles`` are only names: ``all_rights`` adds what they grant.
    """

    selectors: tuple[Selector, ...] = (Selector(),)
    skip_sanitize: bool = False
    roles: tuple[str, ...] = ()

    @property
    def unrestricted(self) -> bool:
        return any(
            selector.reaches_all_data
            and selector.commands[0] == "+@all"
            and all(rule.startswith("+") for rule in selector.commands)
            for selector in self.selectors
        )

    def arguments(self) -> list[str]:
        """Return the arguments that give these rights to a user who was just reset."""
        root, *others = self.selectors
        flags = ["skip-sanitize-payload"] if self.skip_sanitize else []
        roles = [f"role={','.join(self.roles)}"] if self.roles else []
        return [*flags, *root.words(), *(f"({' '.join(selector.words())})" for selector in others), *roles]

    def __str__(self) -> str:
        return " ".join(self.arguments())


def parse_rights(words: Iterable[str], dialect: Dialect | None = None) -> Rights:
    """Apply rules, one a word, to a user without rights."""
    dialect = dialect or Dialect()
    root = _Draft(dialect)
    selectors: list[Selector] = []
    # A file can hold millions of selectors only by repeating them.
    known: dict[tuple[str, ...], Selector] = {}
    skip_sanitize = False
    roles: tuple[str, ...] = ()
    for item in _group(words):
        if isinstance(item, list):
            spelling = tuple(word for _position, word in item)
            if spelling not in known:
                draft = _Draft(dialect)
                for position, word in item:
                    draft.apply(position, word)
                known[spelling] = draft.finish()
            selectors.append(known[spelling])
        elif item[1].lower() == "clearselectors":
            selectors.clear()
        elif item[1].lower() in ("sanitize-payload", "skip-sanitize-payload"):
            skip_sanitize = item[1].lower().startswith("skip")
        elif dialect.roles and (item[1].lower() == "resetroles" or item[1].lower().startswith("role=")):
            roles = _role_names(*item)
        else:
            root.apply(*item)
    return Rights((root.finish(), *selectors), skip_sanitize, roles)


def fold(word: str) -> str:
    """Lower-case a word as the server does: ASCII letters only."""
    if word.isascii():
        return word.lower()
    return word.encode(errors="surrogateescape").lower().decode(errors="surrogateescape")


def _role_names(position: int, word: str) -> tuple[str, ...]:
    """Such a rule replaces all of a user's roles."""
    names = word.partition("=")[2].split(",") if "=" in word else []
    if not all(name.isascii() and name.isprintable() and _ROLE_NAME.fullmatch(name) for name in names):
        raise RuleError(position, "is not a list of roles; write role=reader or role=reader,writer")
    return tuple(sorted(set(names)))


def _group(words: Iterable[str]) -> Iterator[Numbered | list[Numbered]]:
    """Yield each root rule, and each selector as the list of its rules."""
    selector: list[Numbered] | None = None
    for position, word in enumerate(words, 1):
        if selector is None and not word.startswith("("):
            yield position, word
            continue
        inner = word[1:] if selector is None else word
        selector = selector or []
        selector.append((position, inner.removesuffix(")")))
        if inner.endswith("))"):
            raise RuleError(position, "ends in ')' inside a selector, which the server saves but cannot load; use '?'")
        if inner.endswith(")"):
            yield [rule for rule in selector if rule[1]]
            selector = None
    if selector is not None:
        raise RuleError(selector[0][0], "opens a selector that is never closed; add the ')'")


@dataclass
class _Draft:
    """A selector while its rules are applied in order."""

    dialect: Dialect
    keys: dict[str, set[str]] = field(default_factory=dict)
    channels: set[str] = field(default_factory=set)
    databases: tuple[int, ...] | None = None
    commands: dict[str, str] = field(default_factory=lambda: {"@all": "-@all"})
    subcommands: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.dialect.all_channels:
            self.channels = {"&*"}

    def apply(self, position: int, word: str) -> None:
        word = _SYNONYMS.get(word.lower(), word)
        keyword = fold(word)
        if keyword == "resetkeys":
            self.keys.clear()
        elif keyword == "resetchannels":
            self.channels.clear()
        elif word.startswith(("~", "%")):
            self._add_key(position, word)
        elif word.startswith("&"):
            self._add_channel(position, word)
        elif word.startswith(("+", "-")):
            self._add_command(position, keyword)
        elif self.dialect.databases and (keyword in ("alldbs", "resetdbs") or keyword.startswith("db=")):
            self._set_databases(position, keyword)
        else:
            raise UnknownRuleError(position, "is not a rule; rules look like +get, -@admin, ~key:*, &channel or db=0")

    def finish(self) -> Selector:
        keys = (
            f"~{pattern}" if len(access) == 2 else f"%{min(access)}~{pattern}"
            for pattern, access in sorted(self.keys.items())
        )
        return Selector(tuple(keys), tuple(sorted(self.channels)), self.databases, tuple(self.commands.values()))

    def _add_key(self, position: int, word: str) -> None:
        match = _KEY.fullmatch(word)
        if not match:
            raise RuleError(position, "is not a key pattern; write ~pattern, %R~pattern or %W~pattern")
        pattern = match[2]
        if word != "~*" and len(self.keys.get("*", ())) == 2:
            raise RuleError(position, "is a key pattern after all keys were granted; remove one of the two")
        self.keys.setdefault(pattern, set()).update((match[1] or "RW").upper())
        if len(self.keys.get("*", ())) == 2:
            if word != "~*" and list(self.keys)[-1] != "*":
                raise RuleError(position, "grants all keys ahead of another pattern, which cannot be loaded; write ~*")
            self.keys = {"*": self.keys["*"]}

    def _add_channel(self, position: int, word: str) -> None:
        if word == "&*":
            self.channels.clear()
        elif "&*" in self.channels:
            raise RuleError(position, "is a channel pattern after all channels were granted; remove one of the two")
        self.channels.add(word)

    def _add_command(self, position: int, rule: str) -> None:
        if not _COMMAND.fullmatch(rule):
            raise RuleError(position, "is not a command rule; write +command, +command|subcommand or +@category")
        name = rule[1:]
        if name == "@all":
            self.commands.clear()
        for overruled in (name, *self.subcommands.pop(name, ())):
            self.commands.pop(overruled, None)
        self.commands[name] = rule
        if "|" in name:
            self.subcommands.setdefault(name.partition("|")[0], []).append(name)

    def _set_databases(self, position: int, rule: str) -> None:
        if rule in ("alldbs", "resetdbs"):
            self.databases = None if rule == "alldbs" else ()
        elif _DATABASES.fullmatch(rule):
            self.databases = tuple(sorted({int(number) for number in rule[3:].split(",")}))
        else:
            raise RuleError(position, "is not a list of databases; write db=0 or db=0,1")
