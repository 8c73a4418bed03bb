"""The names of directives: their spellings, and the groups that need special care."""

from __future__ import annotations

from .catalogue import IGNORED

SECRET = frozenset({"requirepass", "primaryauth", "hash-seed"})
"""Directives whose values are never shown, beside the passphrase of each key file."""

DATA_NAMES = {"dbfilename": "dump.rdb", "appenddirname": "appendonlydir", "appendfilename": "appendonly.aof"}
"""The directives that name a server's data within ``dir``, with their defaults."""
TLS_PATHS = (
    "tls-cert-file",
    "tls-key-file",
    "tls-client-cert-file",
    "tls-client-key-file",
    "tls-ca-cert-file",
    "tls-ca-cert-dir",
    "tls-dh-params-file",
)
"""Directives that name material which the server reads once and keeps in memory."""

_ALIASES = {
    "masterauth": "primaryauth",
    "masteruser": "primaryuser",
    "slaveof": "replicaof",
    "lua-time-limit": "busy-reply-threshold",
    "lua-enable-deprecated-api": "lua-enable-insecure-api",
    # Valkey 8.0 knows only the older names of these two.
    "commandlog-execution-slower-than": "slowlog-log-slower-than",
    "commandlog-slow-execution-max-len": "slowlog-max-len",
}
_RENAMED_WORDS = {"slave": "replica", "slaves": "replicas", "ziplist": "listpack"}


def canonical(name: str) -> str:
    """Return the current name of a directive, from any letter case, an old name, or underscores for hyphens.

    A name with a dot belongs to a server module, which may well use underscores.
    """
    name = name.strip().lower()
    if "." in name:
        return name
    name = name.replace("_", "-")
    if name not in IGNORED:
        name = "-".join(_RENAMED_WORDS.get(word, word) for word in name.split("-"))
    return _ALIASES.get(name, name)


def is_secret(name: str) -> bool:
    """Whether to hide a canonical directive's value. For a server module's directives only the name can tell."""
    hinted = "." in name and any(hint in name for hint in ("pass", "secret", "token"))
    return name in SECRET or hinted or name.endswith("-file-pass")
