"""The DNS names, IP addresses and logins that a certificate carries. Needs only the standard library."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterable

from .._errors import KeyfleetError

# Underscores are not legal in host names, but inventories and container networks use them and OpenSSL matches them.
_LABEL = re.compile(r"(?!-)[a-z0-9_-]{1,63}(?<!-)")
_LONGEST_NAME = 253
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[!-~]+")

LOGIN_KINDS = ("cn", "uri")
LONGEST_SUBJECT_PART = 64
RESERVED_PREFIX = "keyfleet-"


def normalise_names(names: Iterable[str]) -> list[str]:
    """Return each name once, in the given order, in its one spelling and without a ``DNS:`` or ``IP:`` prefix."""
    spellings = []
    for name in names:
        spelling = _normalise(name)
        if spelling is None:
            raise KeyfleetError(
                f"{name!r} cannot be a name in a certificate. Give a DNS name (an international one in its xn-- form) "
                "or an IP address, without a port, optionally after 'DNS:' or 'IP:'."
            )
        spellings.append(spelling)
    return list(dict.fromkeys(spellings))


def is_valid_name(name: object) -> bool:
    """Return whether normalise_names would accept this name."""
    return _normalise(name) is not None


def as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Return the IP address that a name spells, if it does. A certificate has no room for a zone (``%eth0``)."""
    try:
        return None if "%" in name else ipaddress.ip_address(name)
    except ValueError:
        return None


def covers(pattern: str, name: str) -> bool:
    """Return whether a name in a certificate is valid for another. A wildcard stands for one label."""
    return pattern == name or (as_address(name) is None and pattern == f"*.{name.partition('.')[2]}")


def check_login(login: str, kind: str | None, *, where: str) -> None:
    """Fail unless a certificate may carry this user's name."""
    if login == "default" or login.startswith(RESERVED_PREFIX):
        raise KeyfleetError(f"{where}: no certificate may log in as '{login}'. Name a user of your own.")
    if not login or not login.isprintable() or " " in login:
        raise KeyfleetError(f"{where}: {login!r} cannot name a user. Give printable text without spaces.")
    if kind == "cn" and len(login.encode()) > LONGEST_SUBJECT_PART:
        raise KeyfleetError(
            f"{where}: '{login}' is longer than the {LONGEST_SUBJECT_PART} bytes of a CN. Shorten it, or use a URI."
        )
    if kind == "uri" and not _URI.fullmatch(login):
        raise KeyfleetError(f"{where}: '{login}' is not a URI. Name the user like spiffe://example.com/app, in ASCII.")


def _normalise(name: object) -> str | None:
    if not isinstance(name, str) or not name.isascii():
        return None
    text = name.strip().lower()
    if text.startswith("dns:"):
        return _dns_name(text.removeprefix("dns:").lstrip())
    address = as_address(text.removeprefix("ip:").lstrip())
    return _dns_name(text) if address is None else str(address)


def _dns_name(text: str) -> str | None:
    name = text.removesuffix(".")
    labels = name.split(".")
    if labels[0] == "*" and len(labels) > 2:
        del labels[0]
    # A numeric last label is a mistyped address, such as 10.0.0.256.
    valid = len(name) <= _LONGEST_NAME and all(map(_LABEL.fullmatch, labels)) and not labels[-1].isdigit()
    return name if valid else None
