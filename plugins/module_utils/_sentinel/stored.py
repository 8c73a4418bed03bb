"""The ``sentinel`` lines of sentinel.conf: what they say, and the edits that a stopped Sentinel's file needs. Pure."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._config.document import Document, Edit, Entry
from .._replication.address import Address
from .declared import TUNING_DEFAULTS, Declared

STOCK_NAME = "mymaster"
_STOCK_PRIMARY = Address("127.0.0.1", 6379)
_PORT = re.compile(r"[0-9]{1,5}")
_SIGNS_OF_USE = frozenset({"auth-pass", "known-replica", "known-slave", "known-sentinel"})
_OWN_DEFAULTS = {"resolve-hostnames": "no", "announce-hostnames": "no"}


def own_values(document: Document) -> dict[str, str]:
    """Return the values that belong to no set, such as ``announce-ip``."""
    return {**_OWN_DEFAULTS, **{words[0]: words[1] for words in _lines(document) if len(words) == 2}}


def primaries(document: Document) -> dict[str, Address]:
    """Return the primary of each monitored set by the set's name."""
    monitors = [words for words in _lines(document) if words[0] == "monitor" and len(words) == 5]
    return {words[1]: Address(words[2], int(words[3])) for words in monitors if _PORT.fullmatch(words[3])}


def watch_values(document: Document, name: str) -> dict[str, str]:
    """Return the last word of each kind of line about one set. That of ``monitor`` is the quorum."""
    lines = [words for words in _lines(document) if len(words) > 2 and words[1] == name]
    return {**TUNING_DEFAULTS, **{"quorum" if words[0] == "monitor" else words[0]: words[-1] for words in lines}}


def has_stock_monitor(document: Document, declared: Declared) -> bool:
    """Whether the file has the example monitor that packages ship, and that has never had anything to fail over to."""
    if (declared.name, declared.primary) == (STOCK_NAME, _STOCK_PRIMARY):
        return False
    values = watch_values(document, STOCK_NAME)
    unused = _SIGNS_OF_USE.isdisjoint(values) and values.get("config-epoch", "0") == "0"
    return unused and primaries(document).get(STOCK_NAME) == _STOCK_PRIMARY


def drop_stock_monitor() -> Edit:
    """The id goes too: machines cloned from one image would share it, and count as a single Sentinel."""

    def matches(entry: Entry) -> bool:
        words = _words(entry)
        return words[:1] == ["myid"] or (len(words) > 2 and words[1] == STOCK_NAME)

    return Edit(matches, [])


def is_open_default(entry: Entry) -> bool:
    """Whether this is the line that Sentinel writes by itself for a ``default`` user whom nobody has configured."""
    return entry.name == "user" and entry.arguments[:3] == ["default", "on", "nopass"] and "+@all" in entry.arguments


def own_edit(name: str, value: str) -> Edit:
    return Edit(lambda entry: _words(entry)[:1] == [name], [["sentinel", name, value]])


def differences(declared: Mapping[str, str], *places: Mapping[str, str]) -> dict[str, str]:
    """Return the declared values that any of the places lacks."""
    return {name: value for name, value in declared.items() if any(place.get(name) != value for place in places)}


def _lines(document: Document) -> list[list[str]]:
    return [words for words in map(_words, document.entries) if words]


def _words(entry: Entry) -> list[str]:
    return [entry.arguments[0].lower(), *entry.arguments[1:]] if entry.name == "sentinel" and entry.arguments else []
