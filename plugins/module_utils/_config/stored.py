"""Directives as lines of a file: the value that repeated lines add up to, and the edit that stores a value."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .catalogue import KNOWN, SEVERAL_WORDS
from .document import Document, Edit, Entry, load
from .names import canonical
from .values import BUFFER_LIMITS, limits_by_class


def effective(entries: Iterable[Entry]) -> dict[str, str]:
    """Return the value that the server would take from these entries for each directive, by canonical name."""
    parts: dict[str, list[str]] = {}
    including_files = set()
    saves_add_up = False
    for entry in entries:
        name, value = canonical(entry.name), _value(entry)
        if name == "include":
            including_files.add(entry.path)
        if name == "dir" and name in parts:
            # Each such line changes the working directory, so a relative one starts from the one before.
            value = posixpath.join(parts[name][0], value)
        adds_up = name == BUFFER_LIMITS
        # Lines of save add up, except that each one after an include in its own file starts the list afresh.
        if name == "save" and entry.path not in including_files:
            adds_up, saves_add_up = saves_add_up and bool(value), True
        if adds_up:
            parts.setdefault(name, []).append(value)
        else:
            parts[name] = [value]
    return {name: " ".join(filter(None, values)) for name, values in parts.items()}


def at_start(entries: Iterable[Entry]) -> dict[str, str]:
    """Like ``effective``, with the port that applies where the file names none."""
    values = effective(entries)
    return {"port": "26379" if "sentinel" in values else "6379", **values}


def on_command_line(arguments: Sequence[str]) -> dict[str, str]:
    """Return the directives among a server's arguments, which overrule its file."""
    given: dict[str, list[str]] = {}
    words: list[str] = []
    for argument in arguments:
        if argument.startswith("--"):
            words = given[canonical(argument[2:])] = []
        else:
            words.append(argument)
    return {name: " ".join(words) for name, words in given.items()}


def path_of(values: Mapping[str, str], name: str) -> str:
    """Return the path that a directive names, a relative one starting at the server's directory; or nothing."""
    return str(Path(values.get("dir", ""), values[name])) if values.get(name) else ""


def takes_several_words(name: str, arguments: Sequence[str]) -> bool:
    """Whether a line may have this many arguments, as far as that is known."""
    return name in SEVERAL_WORDS or (name not in KNOWN and len(arguments) > 1)


def lines_for(name: str, value: str) -> list[list[str]]:
    """Return the lines, as words, that give a directive this value."""
    if name == BUFFER_LIMITS:
        return [[name, kind, *limits] for kind, limits in limits_by_class(value).items()]
    return [[name, *(value.split() if name in SEVERAL_WORDS and value else [value])]]


def edit_for(document: Document, name: str, value: str | None, written_as: str | None = None) -> Edit:
    """Return the edit that stores a value, or removes the directive. Undeclared client classes keep their limits."""
    if name == BUFFER_LIMITS and value is not None:
        value = f"{effective(document.entries).get(name, '')} {value}"
    lines = [] if value is None else lines_for(written_as or name, value)
    return Edit(lambda entry: canonical(entry.name) == name, lines, overrides=True, scope=(name,))


def _value(entry: Entry) -> str:
    if takes_several_words(canonical(entry.name), entry.arguments):
        return " ".join(" ".join(entry.arguments).split())
    if len(entry.arguments) == 1:
        return entry.arguments[0]
    # The server refuses such a line, so it must not pass for any declared value.
    return f"<{len(entry.arguments)} arguments>"


def read_configuration(path: str | None) -> Document | None:
    return load(Path(path)) if path and Path(path).exists() else None


def read_directives(path: str | None) -> dict[str, str] | None:
    """Return the directives in force at the next start, secrets included; None if there is no file."""
    document = read_configuration(path)
    return effective(document.entries) if document else None
