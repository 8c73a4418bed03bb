"""Keeps messages short in a large fleet. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

_MOST_LINES = 50


def name_some(names: Sequence[str]) -> str:
    """Return names for a message, cut short for a large fleet."""
    return ", ".join(names[:9]) + (f" and {len(names) - 9} more" if len(names) > 9 else "")


def by_message(findings: Iterable[tuple[str, str]]) -> list[str]:
    """Return each message once, after the hosts that it is about."""
    hosts: dict[str, list[str]] = defaultdict(list)
    for host, message in findings:
        if host not in hosts[message][-1:]:
            hosts[message].append(host)
    return [f"{name_some(names)}: {message}" for message, names in hosts.items()]


def first_lines(lines: Sequence[str]) -> list[str]:
    """Return a long list's beginning, and how much is left out."""
    return [*lines[:_MOST_LINES], *([f"And {len(lines) - _MOST_LINES} more."] if lines[_MOST_LINES:] else [])]
