"""What a server's INFO and directives mean. Pure."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from fnmatch import fnmatchcase
from typing import Any

from .._config.names import canonical, is_secret
from .._servers import Release, open_ports

_LOOPBACK = re.compile(r"-?(127\.[\d.]+|::1|localhost)")


def describe_server(info: Mapping[str, str], values: Mapping[str, str], bus_port: int | None) -> dict[str, Any]:
    keys = sum(int(value.split(",")[0].removeprefix("keys=")) for name, value in info.items() if _is_database(name))
    listeners = [value for name, value in info.items() if re.fullmatch(r"listener\d+", name) and ",port=" in value]
    addresses = [address for listener in listeners for address in re.findall(r"bind=([^,]+)", listener)]
    ports = [int(port) for port in open_ports(info, values).values() if port != "0"]
    if ports and not listeners:
        addresses = values.get("bind", "*").split()
    ports += [bus_port] if bus_port else []
    release = Release.from_info(info)
    reasons = {
        "holds keys": keys > 0 or info.get("loading") == "1",
        "has clients": int(info.get("connected_clients", "1")) > 1,
        "has peers": info.get("role") == "slave" or info.get("connected_slaves", "0") != "0",
        # It cannot be the fresh server of a Valkey package, which is set up without asking.
        "is Redis": release.product == "Redis",
        "listens beyond loopback": not all(map(_LOOPBACK.fullmatch, addresses)),
    }
    return {
        **asdict(release),
        "mode": info.get("server_mode") or info.get("redis_mode"),
        "run_id": info.get("run_id"),
        "executable": info.get("executable"),
        "build": info.get("redis_build_id"),
        "keys": keys,
        "loading": info.get("loading") == "1",
        "memory": _describe_memory(info, keys),
        "ports": sorted(ports),
        "in_service": [reason for reason, holds in reasons.items() if holds],
    }


def select_settings(values: Mapping[str, str], patterns: Iterable[str]) -> dict[str, str]:
    """Return the directives that match, with secrets masked. Lines that are not directives are left out."""
    wanted = [canonical(pattern) for pattern in patterns]
    return {
        name: "<secret>" if value and is_secret(canonical(name)) else value
        for name, value in sorted(values.items())
        if name not in ("user", "role", "sentinel", "rename-command", "loadmodule")
        and any(fnmatchcase(name, pattern) for pattern in wanted)
    }


def _describe_memory(info: Mapping[str, str], keys: int) -> dict[str, int]:
    """used_memory_dataset leaves out the tables that hold the keys, so the data is what remains without the rest."""
    used = int(info.get("used_memory", 0))
    rest = ("used_memory_startup", "mem_total_replication_buffers", "mem_clients_normal", "mem_aof_buffer")
    return {
        "used": used,
        "data": max(used - sum(int(info.get(name, 0)) for name in rest), 0) if keys else 0,
        "maxmemory": int(info.get("maxmemory", 0)),
        "machine": int(info.get("total_system_memory", 0)),
    }


def _is_database(name: str) -> bool:
    return re.fullmatch(r"db\d+", name) is not None
