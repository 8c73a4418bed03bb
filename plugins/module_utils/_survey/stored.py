"""What an instance's configuration file and data directory say, for a server that is stopped or cannot be asked."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._config.document import load
from .._config.hazards import data_times, newest_data
from .._config.process import listeners_of, open_listener
from .._config.stored import effective
from .._connection import parse_info

_LONGEST_REPLY = 1 << 20


def read_file(path: str | None) -> dict[str, str] | None:
    """Return the directives in force at the next start, secrets included; None if there is no file."""
    return effective(load(Path(path)).entries) if path and Path(path).exists() else None


def describe_data(values: Mapping[str, str]) -> dict[str, Any]:
    """Return which data files exist where the directives put them, and which is the newest."""
    times = data_times(values)
    return {"snapshot": "snapshot" in times, "append_only": "append_only" in times, "newest": newest_data(values)}


def ask_stranger(path: str, values: Mapping[str, str], timeout: float) -> dict[str, str] | None:
    """Return INFO from the server that runs from this file, by the file's own listener and ``requirepass``.

    This speaks the protocol by hand because it must work before a client library is installed.
    """
    password = values.get("requirepass", "").encode(errors="surrogateescape")
    login = b"*2\r\n$4\r\nAUTH\r\n$%d\r\n%s\r\n" % (len(password), password) if password else b""
    for listener in listeners_of({**values, "tls-port": "0"}).values():
        info = parse_info(_exchange(listener, login + b"INFO\r\nQUIT\r\n", timeout))
        if info.get("config_file") and Path(info["config_file"]).resolve() == Path(path).resolve():
            return info
    return None


def _exchange(listener: str | tuple[str, int], request: bytes, timeout: float) -> str:
    try:
        with open_listener(listener, timeout) as connection, connection.makefile("rb") as reply:
            connection.sendall(request)
            return reply.read(_LONGEST_REPLY).decode(errors="replace")
    except (OSError, OverflowError):
        return ""
