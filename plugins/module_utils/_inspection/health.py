"""Waiting for a server to be up, restarted or healthy."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from .._config.stored import read_directives
from .._connection import Client, Login, is_sentinel
from .._errors import KeyfleetError, LoginError, ReplyError, UnreachableError
from .._replication import observe as replication
from .._systemd import find_service, journal
from .._waiting import MORE_TIME, log_reason, log_tail, wait_for

PATIENCE = f"If it is loading or saving its data, it goes on with that. {MORE_TIME}"
WAIT_SPEC: dict[str, Any] = {
    "seconds": {"type": "float", "default": 60.0},
    "replaces": {"type": "str"},
    "healthy": {"type": "bool", "default": False},
    "replicas": {"type": "int", "default": 0},
    "members": {"type": "int"},
    "missing": {"type": "int", "default": 0},
    "sentinel": {
        "type": "dict",
        "options": {
            "name": {"type": "str", "required": True},
            "peers": {"type": "int", "default": 0},
            "replicas": {"type": "int", "default": 0},
        },
    },
}


def until_serving(seconds: float) -> dict[str, Any]:
    """Return the health check that asks for no more than a login and loaded data."""
    return {**{name: option.get("default") for name, option in WAIT_SPEC.items()}, "seconds": seconds}


def wait_until_healthy(login: Login, params: Mapping[str, Any]) -> None:
    """Return when the server meets ``wait``; fail when time is up, or as soon as systemd has given up on it."""
    health_check = params["wait"]
    failures: list[bool] = []

    def log() -> list[str]:
        lines = []
        with contextlib.suppress(KeyfleetError):
            lines += log_tail((read_directives(params["path"]) or {}).get("logfile"))
        return lines + (journal(find_service(params["service"]).name) if params["service"] else [])

    def obstacle() -> str | None:
        seen = ""
        try:
            with Client(login) as client:
                return _obstacle(client, health_check)
        except (UnreachableError, LoginError, ReplyError) as error:
            seen = str(error).partition(". ")[0]
        service = find_service(params["service"]) if params["service"] else None
        failures.append(service is not None and service.state == "failed")
        # A start that was only just requested can still show the failure before it.
        if service and failures[-10:] == [True] * 10:
            raise KeyfleetError(
                f"The service {service.name} does not start.{log_reason(log())} Fix that and run again; "
                f"'journalctl -u {service.name}' has more."
            )
        return seen[0].lower() + seen[1:]

    wait_for(
        obstacle,
        where=f"The server at {login.address}",
        expected="it to be healthy" if health_check["healthy"] else "it to serve",
        seconds=health_check["seconds"],
        advice=PATIENCE,
        log=log,
        resumable=True,
    )


def _obstacle(client: Client, health_check: Mapping[str, Any]) -> str | None:
    info = client.info()
    if info["run_id"] == health_check["replaces"]:
        return "the process from before the restart is still running"
    if info.get("loading") == "1":
        return f"it is still loading its data ({info.get('loading_loaded_perc', '0')} %)"
    if not health_check["healthy"]:
        return None
    if is_sentinel(info):
        from .._sentinel import observe as sentinel

        return sentinel.obstacle(client, **health_check["sentinel"]) if health_check["sentinel"] else None
    # Valkey refuses to stop while it writes its first append-only file, or when it cannot save.
    if "1" in (info.get("aof_rewrite_in_progress"), info.get("aof_rewrite_scheduled")):
        return "it is writing its append-only file"
    if "err" in (info.get("rdb_last_bgsave_status"), info.get("aof_last_write_status")):
        return "its last write to disk failed"
    if info.get("cluster_enabled") == "1":
        from .._cluster import observe as cluster

        return cluster.obstacle(client, health_check["members"], health_check["missing"])
    return replication.obstacle(client, health_check["replicas"])
