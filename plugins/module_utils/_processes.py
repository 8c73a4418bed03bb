"""What /proc tells about this host's listening ports and processes. Needs only the standard library."""

from __future__ import annotations

import contextlib
import os
import pwd
from pathlib import Path

_LISTENING = "0A"


def read_text(*path: str) -> str:
    """Return a system file's text; nothing if it cannot be read."""
    try:
        return Path(*path).read_text(errors="replace")
    except OSError:
        return ""


def listening_ports() -> list[int]:
    return sorted({port for port, _uid, _link in _listeners()})


def port_holders(port: int) -> dict[str, int]:
    """Return the uid behind each socket that listens at a port, by the text of a descriptor's link to it."""
    return {link: uid for number, uid, link in _listeners() if number == port}


def ports_of(pid: str) -> list[int]:
    """Return the ports at which a process listens; none if it cannot be seen."""
    links = _descriptors(Path("/proc", pid))
    return sorted({port for port, _uid, link in _listeners() if link in links})


def working_directory(port: int) -> Path | None:
    """Return the working directory of the process that listens at a port, if it can be seen."""
    sockets = port_holders(port).keys()
    for process in Path("/proc").glob("[0-9]*"):
        if not sockets.isdisjoint(_descriptors(process)):
            with contextlib.suppress(OSError):
                return (process / "cwd").readlink()
    return None


def may_read(uid: int, path: Path) -> bool:
    """Whether a file's mode may let an account read it. One that the password database lacks has unknown groups."""
    status = path.stat()
    if uid in (0, status.st_uid) or status.st_mode & 0o004:
        return True
    try:
        account = pwd.getpwuid(uid)
    except KeyError:
        return True
    return status.st_gid in os.getgrouplist(account.pw_name, account.pw_gid)


def _listeners() -> list[tuple[int, int, str]]:
    rows = [line.split() for table in ("tcp", "tcp6") for line in read_text("/proc/net", table).splitlines()[1:]]
    found = [row for row in rows if row[3] == _LISTENING]
    return [(int(row[1].rpartition(":")[2], 16), int(row[7]), f"socket:[{row[9]}]") for row in found]


def _descriptors(process: Path) -> set[str]:
    links = set()
    with contextlib.suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with contextlib.suppress(OSError):
                links.add(str(descriptor.readlink()))
    return links
