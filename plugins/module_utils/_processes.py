"""This host's listening ports, processes and server programs. Needs only the standard library."""

from __future__ import annotations

import contextlib
import grp
import itertools
import os
import pwd
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._servers import Release, program

_LISTENING = "0A"


def read_text(*path: str) -> str:
    """Return a system file's text; nothing if it cannot be read."""
    try:
        return Path(*path).read_text(errors="replace")
    except OSError:
        return ""


def program_of(params: Mapping[str, Any], name: str) -> Path:
    """Return the "server" or the "cli" that a module's options bin_dir and product name."""
    path = Path(params["bin_dir"], program(params["product"], name))
    # A host with only Redis's Sentinel has the same program under that name alone.
    return path.with_name("redis-sentinel") if path.name == "redis-server" and not path.exists() else path


def server_program(params: Mapping[str, Any]) -> Path:
    """Return the program that runs an instance of the option kind. Debian's Sentinel comes without the server's."""
    server, sentinel = program_of(params, "server"), program_of(params, "sentinel")
    return sentinel if params["kind"] == "sentinel" and sentinel.exists() and not server.exists() else server


def installed_release(path: Path) -> Release | None:
    return Release.from_banner(banner_of(path))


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


def is_server(pid: str, executable: str = "") -> bool:
    """The kernel keeps 15 characters of a name, and gives the loader's to a server that a wrapper starts through it."""
    name = read_text("/proc", pid, "comm").strip()
    return bool(name) and (name == Path(executable).name[:15] or name.startswith(("valkey", "redis", "ld-")))


def ids_of(pid: str) -> tuple[int, int] | None:
    """Return the effective uid and gid of a process."""
    ids = re.findall(r"^[UG]id:\s+\d+\s+(\d+)", read_text("/proc", pid, "status"), re.MULTILINE)
    return (int(ids[0]), int(ids[1])) if ids else None


def banner_of(path: Path) -> str:
    """Return what a server's program prints for --version; nothing if it does not run."""
    try:
        output = subprocess.run([path, "--version"], capture_output=True, timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return output.decode(errors="replace")


def image_of(pid: str) -> str | None:
    """Return the file that a process runs. The kernel adds " (deleted)" once that has been replaced."""
    try:
        return str(Path("/proc", pid, "exe").readlink())
    except OSError:
        return None


def umask_of(pid: str) -> int | None:
    found = re.search(r"^Umask:\s+([0-7]+)", read_text("/proc", pid, "status"), re.MULTILINE)
    return int(found[1], 8) if found else None


def account_of(pid: str) -> tuple[str | None, str | None]:
    """Return the names of a process's user and group."""
    with contextlib.suppress(KeyError):
        if ids := ids_of(pid):
            return pwd.getpwuid(ids[0]).pw_name, grp.getgrgid(ids[1]).gr_name
    return None, None


def unit_of(cgroup: str) -> str | None:
    """Return the system service, without its suffix, in the text of /proc/PID/cgroup."""
    found = re.search(r"/system\.slice/(?:[^/\n]+\.slice/)*([^/\n]+)\.service$", cgroup, re.MULTILINE)
    return found[1] if found else None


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
    """The kernel lists listening sockets first. A busy server's connections, which follow, are not read."""
    found: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError), Path("/proc/net", table).open() as file:
            rows = map(str.split, itertools.islice(file, 1, None))
            found += itertools.takewhile(lambda row: row[3] == _LISTENING, rows)
    return [(int(row[1].rpartition(":")[2], 16), int(row[7]), f"socket:[{row[9]}]") for row in found]


def _descriptors(process: Path) -> set[str]:
    links = set()
    with contextlib.suppress(OSError):
        for descriptor in (process / "fd").iterdir():
            with contextlib.suppress(OSError):
                links.add(str(descriptor.readlink()))
    return links
