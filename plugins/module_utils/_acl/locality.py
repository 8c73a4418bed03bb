"""Whether the paths that a server names are paths on this host. In a fleet, every host has the same ones."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Mapping

from .._connection import Login
from .._processes import is_server


def runs_here(login: Login, info: Mapping[str, str]) -> bool:
    """The address must be this host's, and since a tunnel's or a container's is too, so must the process."""
    if not (login.unix_socket or _is_own_address(login.host)):
        return False
    if not is_server(info.get("process_id", "0"), info.get("executable", "")):
        return False
    return not info.get("config_file") or os.access(info["config_file"], os.F_OK)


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
