"""Whether the paths that a server names are paths on this host. In a fleet, every host has the same ones."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Mapping
from pathlib import Path

from .._connection import Login


def runs_here(login: Login, info: Mapping[str, str]) -> bool:
    """The address must be this host's, and since a tunnel's or a container's is too, so must the process."""
    if not (login.unix_socket or _is_own_address(login.host)):
        return False
    try:
        name = Path("/proc", info["process_id"], "comm").read_text(errors="replace").strip()
    except (KeyError, OSError):
        return False
    # The kernel keeps 15 characters of a name, and gives the loader's to a server that a wrapper starts through it.
    is_server = name == Path(info.get("executable", "")).name[:15] or name.startswith(("valkey", "redis", "ld-"))
    return is_server and (not info.get("config_file") or os.access(info["config_file"], os.F_OK))


def _is_own_address(host: str) -> bool:
    try:
        candidates = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except OSError:
        return False
    for candidate in candidates:
        with contextlib.suppress(OSError), socket.socket(candidate[0]) as probe:
            probe.bind(candidate[4])
            return True
    return False
