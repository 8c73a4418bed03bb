"""A user as one comparable value, whether declared, live or on disk, and the ``user`` line that spells it. Pure."""

from __future__ import annotations

import functools
import hashlib
import re
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from .._errors import KeyfleetError
from .rules import Dialect, Rights, RuleError, UnknownRuleError, parse_rights

DEFAULT = "default"
SYSTEM_PREFIX = "keyfleet-"
MIGRATION_PREFIX = f"{SYSTEM_PREFIX}migration-"
"""Of the short-lived accounts with which primaries send each other keys."""
EVERYTHING = "~* &* +@all"
HASH = re.compile(r"[0-9a-f]{64}")
SECRET_SIGNS = (">", "<", "#", "!")
LOGIN_WORDS = ("on", "off", "nopass", "resetpass", "reset")


@dataclass(frozen=True)
class User:
    """``readable`` is false for a line that was not understood, which therefore equals no declared user."""

    enabled: bool = False
    nopass: bool = False
    hashes: frozenset[str] = field(default=frozenset(), repr=False)
    rights: Rights = field(default_factory=Rights)
    readable: bool = True

    @property
    def is_open(self) -> bool:
        return self.enabled and self.nopass

    def arguments(self) -> list[str]:
        """Return what follows the name in a ``user`` line, or ``reset`` in ACL SETUSER."""
        passwords = ["nopass"] if self.nopass else [f"#{digest}" for digest in sorted(self.hashes)]
        return ["on" if self.enabled else "off", *passwords, *self.rights.arguments()]

    def words(self) -> list[str]:
        """Like arguments, with each selector split into words as files have them."""
        return " ".join(self.arguments()).split(" ")


def generate_password() -> str:
    """Return 256 random bits as URL-safe text that no command line takes for an option."""
    while (password := secrets.token_urlsafe(32)).startswith("-"):
        continue
    return password


def hash_password(text: str) -> str:
    """Return the hash under which the server keeps a password."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def parse_hashes(texts: Iterable[str], option: str) -> frozenset[str]:
    """Return an option's hashes as the server spells them."""
    hashes = frozenset(str(text).lower() for text in texts)
    if not all(map(HASH.fullmatch, hashes)):
        raise KeyfleetError(f"{option}: an entry is not a SHA-256 hash. Give 64 hexadecimal digits, without '#'.")
    return hashes


def without_hashes(words: Sequence[str], hashes: Collection[str]) -> list[str]:
    """Return a line's words less those passwords, even if its rules are not understood. With none left, it is off."""
    kept = [word for word in words if not (word.startswith(SECRET_SIGNS) and _digest(word[0], word[1:]) in hashes)]
    before, after = parse_words(words), parse_words(kept)
    if before.hashes and not (after.hashes or after.nopass):
        return ["off" if word.lower() == "on" else word for word in kept]
    return kept


def _digest(sign: str, text: str) -> str:
    return hash_password(text) if sign in "><" else text


def split_line(line: str, kind: str = "user") -> tuple[str, list[str]] | None:
    """Return the name and the words of a line of an aclfile or of ACL LIST, or None if it is of another kind."""
    keyword, *words = line.strip(" \t\r\n").split(" ")
    if keyword != kind or not words:
        return None
    return words[0], [word for word in words[1:] if word]


def parse_words(words: Sequence[str], dialect: Dialect | None = None) -> User:
    """Return the user that the words after the name define."""
    return _parse_words(tuple(words), dialect)


# An inspection parses each line several times: for its own result, and for the check-mode results.
@functools.lru_cache(maxsize=1 << 15)
def _parse_words(words: tuple[str, ...], dialect: Dialect | None) -> User:
    login = _Login()
    rules = login.take(words)
    try:
        rights, readable = parse_rights(rules, dialect), login.valid
    except RuleError:
        rights, readable = Rights(), False
    return User(login.enabled, login.nopass, frozenset(login.hashes), rights, readable)


def parse_lines(lines: Iterable[tuple[str, Sequence[str]]], dialect: Dialect | None = None) -> dict[str, User]:
    """Return users by name. One that is defined twice stops the server's start, so it counts as unreadable."""
    users: dict[str, User] = {}
    for name, words in lines:
        users[name] = User(readable=False) if name in users else parse_words(words, dialect)
    return users


def is_loadable(words: Sequence[str]) -> bool:
    """Tell whether a server could read back a user that it printed itself."""
    try:
        parse_rights(_Login().take(words))
    except RuleError as error:
        return isinstance(error, UnknownRuleError)
    return True


@dataclass
class _Login:
    """The part of a line that says who gets in."""

    enabled: bool = False
    nopass: bool = False
    hashes: set[str] = field(default_factory=set)
    valid: bool = True

    def take(self, words: Sequence[str]) -> list[str]:
        """Apply the words that concern logging in, and return the others."""
        rules: list[str] = []
        in_selector = False
        for word in words:
            if in_selector or not (word.startswith(SECRET_SIGNS) or word.lower() in LOGIN_WORDS):
                in_selector = (in_selector or word.startswith("(")) and not word.endswith(")")
                rules.append(word)
            elif word.startswith(SECRET_SIGNS):
                self._change_password(word[0], word[1:])
            else:
                self._switch(word.lower())
                rules = [] if word.lower() == "reset" else rules
        return rules

    def _switch(self, keyword: str) -> None:
        if keyword in ("on", "off", "reset"):
            self.enabled = keyword == "on"
        if keyword in ("nopass", "resetpass", "reset"):
            self.nopass = keyword == "nopass"
            self.hashes.clear()

    def _change_password(self, sign: str, text: str) -> None:
        digest = _digest(sign, text)
        if sign in ">#" and HASH.fullmatch(digest):
            self.hashes.add(digest)
            self.nopass = False
        elif digest in self.hashes:
            self.hashes.remove(digest)
        else:
            self.valid = False
