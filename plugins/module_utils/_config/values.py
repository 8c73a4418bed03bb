"""What values mean, so that ``1gb`` equals ``1073741824``, and which ones are wrong on every server."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable

from .._limits import VALUE
from .catalogue import BOOLEAN, CHOICES, INTEGER, KNOWN, MEMORY

BUFFER_LIMITS = "client-output-buffer-limit"
EVENTS = "notify-keyspace-events"

_UNITS = {"": 1, "b": 1, "k": 10**3, "kb": 2**10, "m": 10**6, "mb": 2**20, "g": 10**9, "gb": 2**30}
_SIZE = r"([0-9]{1,20})([kmg]?b?)"
_ALL_EVENTS = "g$lshzxetd"
_LIMIT = rf"(normal|replica|slave|pubsub) {_SIZE} {_SIZE} [0-9]{{1,10}}"
# Each number matches in one way only, or a list that ends badly would be tried in every combination.
_PERCENTILE = r"(0*100(\.0*)?|(0*[1-9][0-9]?|0+)(\.[0-9]*)?)"

_FORMS = {
    **dict.fromkeys(BOOLEAN, ("(?i)yes|no", "yes or no")),
    **dict.fromkeys(INTEGER, ("0|-?[1-9][0-9]{0,19}", "a whole number, without a unit or a leading zero")),
    **dict.fromkeys(MEMORY, (f"(?i){_SIZE}", "a whole number of bytes, or of k, kb, m, mb, g or gb, such as 1536mb")),
    "maxmemory-clients": (f"(?i){_SIZE}|(100|[0-9]{{1,2}})%", "a size such as 512mb, or a share such as 10%"),
    "slot-migration-max-failover-repl-bytes": (f"(?i){_SIZE}|-1", "a size such as 1mb, or -1"),
    "rdbcompression": ("(?i)yes|no|lz4", "yes or no, or from Valkey 9.2 lz4"),
    "unixsocketperm": ("0*[0-7]{1,3}", "an octal mode in quotes, such as '770'"),
    "save": ("(0*[1-9][0-9]{0,17} [0-9]{1,9}( |$))*", "pairs of seconds and changes such as '3600 1 300 100', or ''"),
    "oom-score-adj-values": ("(-?[0-9]{1,4}( |$)){3}", "three whole numbers, such as '0 200 800'"),
    "latency-tracking-info-percentiles": (f"({_PERCENTILE}( |$))*", "numbers from 0 to 100, such as '50 99.9'"),
    "tls-protocols": (r"(?i)(TLSv1(\.[123])?( |$))*", "protocol names such as 'TLSv1.2 TLSv1.3'"),
    "dir": ("(?s)/.*", "an absolute path, as a relative one depends on where the server is started"),
    BUFFER_LIMITS: (f"(?i)({_LIMIT}( |$))+", "a class (normal, replica, pubsub) and limits: 'pubsub 32mb 8mb 60'"),
    EVENTS: (f"[AKEmn{_ALL_EVENTS}]*", f"letters out of AKEmn{_ALL_EVENTS}, or ''"),
}
_RANGES = {
    **{name: (0, 65535) for name in INTEGER if name.endswith("port")},
    "databases": (1, 2**31 - 1),
    "hz": (0, 2**31 - 1),
    # The server lowers an impossible limit in steps of 16, and answers nobody meanwhile.
    "maxclients": (1, 10_000_000),
}


def expectation(name: str, value: str) -> str | None:
    """Return what the directive takes, if no server would accept this value."""
    if len(value.encode(errors="replace")) > VALUE.most:
        return f"at most {VALUE}"
    pattern, description = _FORMS.get(name, ("[^\0]*", "text without a NUL character"))
    if not re.fullmatch(pattern, value, re.ASCII):
        return description
    if name in _RANGES:
        low, high = _RANGES[name]
        if not low <= int(value) <= high:
            return f"a number from {low} to {high}"
    return None


def satisfies(name: str, actual: str | None, declared: str) -> bool:
    """Whether a value from a file or from the server means what was declared."""
    if actual is None:
        return False
    if expectation(name, actual):
        return actual == declared
    if name == BUFFER_LIMITS:
        return _limits(declared).items() <= _limits(actual).items()
    return _meaning(name, actual) == _meaning(name, declared)


def satisfies_live(name: str, actual: str, declared: str) -> bool:
    """Like ``satisfies``, for CONFIG GET, which does not show the event class ``n`` beside ``A``."""
    if name == EVENTS and "A" in actual:
        actual, declared = actual + "n", declared + "n"
    return satisfies(name, actual, declared)


def limits_by_class(value: str) -> dict[str, list[str]]:
    """Return the three limits of each client class in a value of client-output-buffer-limit; the last one wins."""
    words = value.lower().replace("slave", "replica").split()
    return {words[start]: words[start + 1 : start + 4] for start in range(0, len(words), 4)}


def _size(value: str) -> int | str:
    size = re.fullmatch(_SIZE, value.lower())
    return int(size[1]) * _UNITS[size[2]] if size else value.lower()


def _limits(value: str) -> dict[str, list[int | str]]:
    return {kind: [_size(limit) for limit in limits] for kind, limits in limits_by_class(value).items()}


def _numbers(value: str) -> list[float]:
    return [round(float(word), 6) for word in value.split()]


def _flags(value: str) -> set[str]:
    return set(value.lower().split()) - {"default"}


_MEANINGS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys([*BOOLEAN, *CHOICES], str.lower),
    **dict.fromkeys(MEMORY, _size),
    **dict.fromkeys(("save", "oom-score-adj-values", "latency-tracking-info-percentiles"), _numbers),
    **dict.fromkeys(("shutdown-on-sigint", "shutdown-on-sigterm"), _flags),
    EVENTS: lambda value: set(value.replace("A", _ALL_EVENTS)),
    "dir": posixpath.normpath,
    # The server, too, keeps a share as a negative number, so that 0% is 0.
    "maxmemory-clients": lambda value: -int(value[:-1]) if value.endswith("%") else _size(value),
    "oom-score-adj": lambda value: value.lower().replace("relative", "yes"),
    "tls-protocols": lambda value: set(value.lower().split()),
    "unixsocketperm": lambda value: int(value, 8),
    # The server moves these two into a range without saying so.
    "hz": lambda value: min(max(int(value), 1), 500),
    "repl-backlog-size": lambda value: max(int(_size(value)), 16384),
}


def _meaning(name: str, value: str) -> object:
    if name in _MEANINGS:
        return _MEANINGS[name](value)
    # An unknown directive's kind can only be guessed from its value.
    if name not in KNOWN and re.fullmatch(f"(?i)yes|no|{_SIZE}", value):
        return _size(value)
    return value
