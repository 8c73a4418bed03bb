"""What a machine has, whether or not Valkey is on it. Needs only the standard library."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._connection import client_library
from .._node.footprint import look_up
from .._node.record import CLI_LINK, UPGRADE_DIRECTORY
from .._processes import banner_of, installed_release, listening_ports, read_text, server_program
from .._selinux import policy
from .._servers import Release

_OS_RELEASE = ("/etc/os-release", "/usr/lib/os-release")


def describe_host(params: Mapping[str, Any], running: Release | None) -> dict[str, Any]:
    program = server_program(params)
    release = running or installed_release(program)
    return {
        "os": os_names(),
        "os_version": "".join(re.findall(r"""^VERSION_ID=["']?([\w.-]*)""", _release(), re.MULTILINE)),
        "machine": machine_id(),
        "client_library": client_library(),
        "cryptography": importlib.util.find_spec("cryptography") is not None,
        "installed": os.access(program, os.X_OK),
        "product": release.product if release else "Valkey",
        "version": release.version if release else None,
        "account": look_up(params["owner"], params["group"]) is not None,
        "listening": listening_ports(),
        "selinux": asdict(selinux) if (selinux := policy.describe(program)) else None,
        "cli_link": os.path.lexists(CLI_LINK),
    }


def os_names() -> list[str]:
    """Return the distribution, and those that it is like."""
    return " ".join(re.findall(r"""^ID(?:_LIKE)?=["']?([\w .-]*)""", _release(), re.MULTILINE)).split()


def _release() -> str:
    return next(filter(None, map(read_text, _OS_RELEASE)), "")


def machine_id() -> str:
    """Cloned VMs share a machine id and containers share a boot id, so the network namespace joins both."""
    network = Path("/proc/self/ns/net")
    parts = [read_text("/etc/machine-id"), read_text("/proc/sys/kernel/random/boot_id")]
    parts.append(str(network.stat().st_ino) if network.exists() else "")
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]


def describe_program(params: Mapping[str, Any], observed: Mapping[str, Any]) -> dict[str, Any]:
    """Compare the program in bin_dir with the one that runs. It is executed only if that is another file."""
    server, host, successor = observed["server"], observed["host"], params["valkey_bin_dir"]
    program = server_program({**params, "bin_dir": successor, "product": "valkey"} if successor else params)
    image, command = (observed["found"] or {}).get("image") or "", (observed["service"] or {}).get("command", [])
    release = Release(host["product"], host["version"]) if host["version"] else None
    running = bool(server)
    if successor or (server and image != str(program.resolve())):
        banner = banner_of(program)
        release = Release.from_banner(banner)
        running = bool(server) and is_build(banner, server["build"]) and not image.endswith(" (deleted)")
    started = named_servers(command)
    elsewhere = successor or (started and started[0].parent.resolve() != program.parent.resolve())
    return {
        "release": release and asdict(release),
        "running": running,
        "starts_next": not elsewhere,
        "upgrade": _upgrade_stage(Path(params["node_dir"], UPGRADE_DIRECTORY), started) if params["node_dir"] else None,
    }


def named_servers(words: Iterable[str]) -> list[Path]:
    """Return those words of a command that are the path of a server or a Sentinel."""
    return [Path(word) for word in words if re.fullmatch(r"/(.*/)?(valkey|redis)-(server|sentinel)", word)]


def _upgrade_stage(directory: Path, started: Sequence[Path]) -> str | None:
    if not os.path.lexists(directory):
        return None
    former = directory / "program"
    return "waiting" if former.is_symlink() and former.readlink() in started else "switched"


def is_build(banner: str, build: str) -> bool:
    """A distribution's security release can have the same version, but has another ``redis_build_id``."""
    return f"build={build}" in banner.split()
