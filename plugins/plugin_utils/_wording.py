"""Keeps messages short in a large fleet. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..module_utils._errors import KeyfleetError

_MOST_LINES = 50
_MOST_GROUPS = 12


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


def refuse(findings: Iterable[tuple[str, str]]) -> None:
    """Raise if there is any finding, with each message once, after the hosts that it is about."""
    if messages := by_message(findings):
        raise KeyfleetError("\n".join(messages))


def by_host(findings: Iterable[tuple[str, str]]) -> list[str]:
    """Return each host's texts as a list under its name. Hosts with the same list share one."""
    texts: dict[str, list[str]] = defaultdict(list)
    for host, text in findings:
        texts[host].append(text)
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for host, each in texts.items():
        alike[tuple(each)].append(host)
    groups = [[f"{name_some(hosts)}:", *(f"  {text}" for text in each)] for each, hosts in alike.items()]
    rest = sum(map(len, list(alike.values())[_MOST_GROUPS:]))
    return [
        *(line for group in groups[:_MOST_GROUPS] for line in group),
        *([f"And {rest} more hosts."] if rest else []),
    ]
