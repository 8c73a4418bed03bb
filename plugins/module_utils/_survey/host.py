"""What a machine has, whether or not Valkey is on it. Needs only the standard library."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._connection import client_library
from .._files import read_bytes
from .._node.footprint import look_up

_LISTENING = "0A"


def describe_host(params: Mapping[str, Any]) -> dict[str, Any]:
    release = _text("/etc/os-release") or _text("/usr/lib/os-release")
    return {
        "os": " ".join(re.findall(r"""^ID(?:_LIKE)?=["']?([\w .-]*)""", release, re.MULTILINE)).split(),
        "machine": _machine(),
        "client_library": client_library(),
        "cryptography": importlib.util.find_spec("cryptography") is not None,
        "installed": os.access(Path(params["bin_dir"], "valkey-server"), os.X_OK),
        "account": look_up(params["owner"], params["group"]) is not None,
        "listening": _listening_ports(),
    }


def _machine() -> str:
    """Cloned VMs share a machine id and containers share a boot id, so the network namespace joins both."""
    network = Path("/proc/self/ns/net")
    parts = [_text("/etc/machine-id"), _text("/proc/sys/kernel/random/boot_id")]
    parts.append(str(network.stat().st_ino) if network.exists() else "")
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:16]


def _listening_ports() -> list[int]:
    rows = [line.split() for table in ("tcp", "tcp6") for line in _text(f"/proc/net/{table}").splitlines()[1:]]
    return sorted({int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING})


def _text(path: str) -> str:
    return (read_bytes(Path(path)) or b"").decode(errors="replace")
