"""The directives that an audit checks, and where a running server differs from its file. Pure."""

from __future__ import annotations

from collections.abc import Mapping

from .._config.values import satisfies_live
from .._pki.names import as_address

_SHOWN = {
    "port": "6379",
    "tls-port": "0",
    "tls-auth-clients": "yes",
    "tls-auth-clients-user": "off",
    "tls-replication": "no",
    "tls-cluster": "no",
    "appendonly": "no",
}
_TEXTS = ("primaryuser", "primaryauth", "tls-cert-file", "tls-key-file", "tls-client-cert-file", "tls-ca-cert-file")
_GUARDED = {**_SHOWN, "bind": "* -::*", "protected-mode": "yes", **dict.fromkeys((*_TEXTS, "tls-protocols"), "")}
"""The directives that security rests on, with their defaults."""

# Those that a service unit commonly gives on the command line are left out.
_SET_AT_START = (
    *("aclfile", "appenddirname", "appendfilename", "cluster-config-file", "cluster-enabled", "cluster-port"),
    *("databases", "dbfilename", "enable-debug-command", "enable-module-command", "enable-protected-configs"),
    *("io-threads", "logfile", "syslog-enabled", "tcp-backlog", "unixsocket", "unixsocketgroup", "unixsocketperm"),
)


def shown(values: Mapping[str, str]) -> dict[str, str]:
    """A port that is no number, with which no server starts, counts as closed."""
    settings = {name: values.get(name, default).lower() for name, default in _SHOWN.items()}
    return {**settings, **{name: "0" for name in ("port", "tls-port") if not settings[name].isdecimal()}}


def is_loopback_only(values: Mapping[str, str]) -> bool:
    addresses = [as_address(word.lstrip("-")) for word in values.get("bind", "*").split()]
    return all(address is not None and address.is_loopback for address in addresses)


def unsaved(live: Mapping[str, str], stored: Mapping[str, str]) -> list[str]:
    return _differing(live, {name: stored.get(name, default) for name, default in _GUARDED.items()})


def pending(live: Mapping[str, str], stored: Mapping[str, str]) -> list[str]:
    return _differing(live, {name: stored[name] for name in _SET_AT_START if name in stored})


def _differing(live: Mapping[str, str], stored: Mapping[str, str]) -> list[str]:
    return [name for name, value in stored.items() if name in live and not satisfies_live(name, live[name], value)]
