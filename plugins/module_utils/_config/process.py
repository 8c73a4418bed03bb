"""What can be told about the server's process from this host: whether it runs, from which file, and since when."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from pathlib import Path

from .._connection import is_sentinel
from .._errors import KeyfleetError
from .._handshake import local_address
from .._wire import open_socket


def require_own_file(info: Mapping[str, str], path: Path, address: str) -> None:
    """Refuse a server whose live settings and whose next start would not both follow from this run."""
    if is_sentinel(info):
        raise KeyfleetError(
            f"The server at {address} is a running Sentinel, which has no CONFIG command and overwrites its file. "
            "Stop it, run this task, and start it again."
        )
    own = info["config_file"]
    if not own:
        raise KeyfleetError(f"The server at {address} was started without a file. Restart it with {path}.")
    if Path(own).resolve() != path.resolve():
        raise KeyfleetError(
            f"The server at {address} runs from {own}, not from {path}. Correct path, or the login options."
        )


def _listeners(stored: Mapping[str, str]) -> dict[str, str | tuple[str, int]]:
    """Return the unix socket and the ports at which a file's server is reached from this host, by their names."""
    host = local_address(stored.get("bind", ""))
    ports = [stored.get("port", "6379"), stored.get("tls-port", "0")]
    listeners: dict[str, str | tuple[str, int]] = {}
    if unix_socket := stored.get("unixsocket"):
        listeners[unix_socket] = str(Path(stored.get("dir", ""), unix_socket))
    listeners.update({f"{host}:{port}": (host, int(port)) for port in ports if port.isdecimal() and int(port)})
    return listeners


def require_stopped(stored: Mapping[str, str], path: Path, address: str, timeout: float) -> None:
    """Refuse to take a server for stopped while something answers where its file says that it listens."""
    for label, listener in _listeners(stored).items():
        if _answers(listener, timeout):
            raise KeyfleetError(
                f"Nothing listens at {address}, but something does at {label}, which {path} names: the server seems "
                "to be running. Point the login options there, or stop what holds that address."
            )


def start_time(info: Mapping[str, str]) -> float:
    """Return when the server started: to a clock tick if /proc agrees with INFO, otherwise erring on the early side."""
    reported = int(info["server_time_usec"]) / 1e6 - int(info["uptime_in_seconds"])
    try:
        fields = Path("/proc", info["process_id"], "stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return reported - 2
    # The kernel rounds down to a tick, and a file may have been written within that tick.
    since_boot = (int(fields[19]) + 1) / os.sysconf("SC_CLK_TCK")
    exact = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + since_boot
    return exact if abs(exact - reported) < 3 else reported - 2


def last_change(path: Path) -> float:
    """Return when a path last came to mean other content: by a write, a rename, or a change of any link on the way.

    The inode's change time is used because copying tools preserve the modification time.
    """
    changed = path.stat().st_ctime
    for step in reversed([path, *path.parents]):
        if step.is_symlink():
            return max(step.lstat().st_ctime, last_change(step.parent / step.readlink() / path.relative_to(step)))
    return changed


def _answers(listener: str | tuple[str, int], timeout: float) -> bool:
    try:
        open_socket(listener, timeout).close()
    except (OSError, OverflowError):
        return False
    return True
