"""Users as ``user`` lines of a configuration file, and the users that such a file starts its server with."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from .._config.document import Document, Edit
from .._config.stored import effective, path_of
from .._files import read_bytes
from .aclfile import split_content
from .roles import ROLE, role_lines
from .rules import Dialect
from .user import DEFAULT, User, hash_password, parse_lines, split_line

Definition = tuple[str, list[str]]
"""A user's name, and the words that follow it in an ACL file."""

_HASHED = {">": "#", "<": "!"}


def definitions(document: Document) -> list[Definition]:
    """Return the ``user`` lines. A quoted password may hold spaces, so passwords are given as hashes."""
    return [(entry.arguments[0], _words(entry.arguments[1:])) for entry in document.named("user") if entry.arguments]


def at_next_start(document: Document) -> list[Definition]:
    """Return every user of the next start, wherever it is kept. ``default`` is always among them."""
    values = effective(document.entries)
    if acl_file := path_of(values, "aclfile"):
        found = list(filter(None, map(split_line, split_content(read_bytes(Path(acl_file)), acl_file))))
    else:
        found = definitions(document)
    if DEFAULT in dict(found):
        return found
    # With an ACL file, requirepass counts for nothing.
    password = None if acl_file else values.get("requirepass")
    return [(DEFAULT, ["on", f"#{hash_password(password)}" if password else "nopass", "~*", "&*", "+@all"]), *found]


def role_directives(document: Document) -> list[str]:
    """Return the ``role`` lines as an ACL file would have them."""
    return [" ".join([ROLE, *entry.arguments]) for entry in document.named(ROLE)]


def roles_at_next_start(document: Document) -> list[str]:
    """Return the line of every role of the next start, wherever it is kept."""
    if acl_file := path_of(effective(document.entries), "aclfile"):
        return role_lines(split_content(read_bytes(Path(acl_file)), acl_file))
    return role_directives(document)


def next_default(document: Document, dialect: Dialect | None = None) -> User:
    return parse_lines(at_next_start(document), dialect)[DEFAULT]


def edit_for(name: str, words: Sequence[str] | None) -> Edit:
    """Return the edit that gives a user this line, or removes it."""
    lines = [] if words is None else [["user", name, *words]]
    return Edit(lambda entry: entry.name == "user" and entry.arguments[:1] == [name], lines, scope=("user", name))


def _words(arguments: Sequence[str]) -> list[str]:
    hashed = (_HASHED[word[0]] + hash_password(word[1:]) if word[:1] in _HASHED else word for word in arguments)
    return [word for word in " ".join(hashed).split(" ") if word]
