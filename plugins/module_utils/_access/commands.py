"""Which of a command's words are keys, and whether it reads or writes them, as the server itself says."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._connection import Client, pairs
from .._errors import ReplyError
from .observed import Subject
from .prefixes import Need
from .validator import Use

# COMMAND does not say which words are channels.
_CHANNELS: dict[str, tuple[Subject, slice]] = {
    "publish": ("channel", slice(1, 2)),
    "spublish": ("channel", slice(1, 2)),
    "subscribe": ("channel", slice(1, None)),
    "ssubscribe": ("channel", slice(1, None)),
    "psubscribe": ("pattern", slice(1, None)),
}
_STAND_IN = "@"
_LONGEST_KEYWORD = 32
_MOST_WORDS_REMEMBERED = 64


@dataclass(frozen=True)
class Command:
    name: str
    flags: Collection[str]
    arity: int
    """The number of its words, or below 0 if that varies."""
    has_keys: bool
    alternates: bool
    """Whether keys and values take turns, as in MSET."""
    varies: bool
    """Whether its keys, or what it does to them, depend on more than the number of its words."""
    access: str
    """The most that it may need of a key."""


class Commands:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.by_name = {each.name: each for each in _commands(client.call("COMMAND"))}
        self._keywords: frozenset[bytes] = frozenset()
        self._remembered = functools.lru_cache(maxsize=2048)(self._ask)

    def prepare(self) -> None:
        """Call this before ``use``. It fails if the login may not ask for keys."""
        documents, _keys = self._client.call_many([("COMMAND", "DOCS"), ("COMMAND", "GETKEYSANDFLAGS", "GET", "k")])
        self._keywords = frozenset(_tokens(documents))

    def find(self, words: Sequence[bytes]) -> Command | None:
        names = [word[:64].decode("latin-1").lower() for word in words[:2]]
        return self.by_name.get("|".join(names)) or self.by_name.get(names[0])

    def use(self, command: Command, words: Sequence[bytes], database: int, exact: bool = True) -> Use:
        """If the words are not ``exact``, a value may have been split, and a piece of it must not pass for a key."""
        words = words[: command.arity] if command.arity > 0 else words
        first = b"".join(words[1:2])[:64].decode("latin-1").lower()
        if command.name in _CHANNELS:
            subject, where = _CHANNELS[command.name]
            return Use(command.name, [Need(subject, name) for name in words[where]], None, first)
        needs = self._keys(command, words) if command.has_keys else []
        needs = needs[:1] if command.alternates and not exact else needs
        return Use(command.name, needs, database if needs or command.name == "select" else None, first)

    def _keys(self, command: Command, words: Sequence[bytes]) -> list[Need]:
        """The server is asked about the command's shape, so one answer serves many, and no value is sent again."""
        name = command.name.split("|")
        shape = [
            word.decode() if command.varies and self._is_syntax(word, len(words)) else f"{_STAND_IN}{at}"
            for at, word in enumerate(words[len(name) :], len(name))
        ]
        ask = self._remembered if len(words) <= _MOST_WORDS_REMEMBERED else self._ask
        return [
            Need("key", words[int(key[1:])] if key.startswith(_STAND_IN) else key.encode(), access)
            for key, access in ask((*name, *shape))
        ]

    def _is_syntax(self, word: bytes, count: int) -> bool:
        """Whether it may be a keyword, a number of keys, or MIGRATE's empty key."""
        if len(word) > _LONGEST_KEYWORD:
            return False
        return int(word) < count if word.isdigit() else not word or word.upper() in self._keywords

    def _ask(self, shape: tuple[str, ...]) -> list[tuple[str, str]]:
        (reply,) = self._client.try_many([("COMMAND", "GETKEYSANDFLAGS", *shape)])
        return [] if isinstance(reply, ReplyError) else [(key, _access(flags)) for key, flags in reply]


def _commands(reply: list[Any]) -> Iterator[Command]:
    for name, arity, flags, *_others, specs, subcommands in reply:
        of_keys = {flag for spec in specs for flag in pairs(spec)["flags"]}
        searches = [pairs(pairs(pairs(spec)["find_keys"])["spec"]) for spec in specs]
        yield Command(
            name=name.lower(),
            flags=frozenset(flags),
            arity=arity,
            has_keys="movablekeys" in flags or bool(specs and "not_key" not in of_keys),
            alternates=any(search.get("keystep", 1) > 1 for search in searches),
            varies="movablekeys" in flags or "variable_flags" in of_keys,
            access=_access(of_keys),
        )
        yield from _commands(subcommands)


def _access(flags: Collection[str]) -> str:
    return "R" * ("access" in flags) + "W" * any(flag in flags for flag in ("insert", "update", "delete"))


def _tokens(document: list[Any]) -> Iterator[bytes]:
    """Yield the keywords, such as STORE, at any depth of the reply of COMMAND DOCS."""
    for before, item in zip([None, *document], document):
        if isinstance(item, list):
            yield from _tokens(item)
        elif before == "token" and isinstance(item, str) and item.isascii() and item[:1].isalpha():
            yield item.upper().encode()
