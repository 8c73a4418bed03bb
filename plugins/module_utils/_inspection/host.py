"""What a machine has, whether or not Valkey is on it. Needs only the standard library."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._connection import client_library
from .._node.footprint import look_up
from .._node.record import CLI_LINK
from .._processes import installed_release, listening_ports, read_text, server_program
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
