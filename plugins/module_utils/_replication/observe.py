"""What a data node says about its place in replication."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._connection import Client
from .._errors import ReplyError, UnreachableError
from .address import Address

_PAUSE_SECONDS = 1.0


def observe(client: Client) -> dict[str, Any]:
    """Return the node's role and links. ``primary`` is None on a primary; a replica may have replicas too.

    ``promoted`` says that a primary continues an earlier history: it was a replica, or has restarted from a snapshot
    of a replicated data set. ``paused`` is None where the server does not tell, which is before Valkey 8.1.
    """
    info = client.info("replication", "clients")
    follows = info["role"] != "master"
    return {
        "role": "replica" if follows else "primary",
        "primary": {"host": info["master_host"], "port": int(info["master_port"])} if follows else None,
        "link_up": info.get("master_link_status") == "up",
        "syncing": info.get("master_sync_in_progress") == "1",
        "offset": int(info["master_repl_offset"]),
        "replicas": [_replica(text) for name, text in info.items() if re.fullmatch(r"slave\d+", name)],
        "promoted": not follows and bool(info["master_replid2"].strip("0")),
        "failing_over": info["master_failover_state"] != "no-failover",
        "paused": info["paused_actions"] != "none" if "paused_actions" in info else None,
    }


def holds_writes(client: Client) -> bool | None:
    """Ask a server that does not report pauses: PFCOUNT changes nothing here, and yet waits as a write does."""
    with Client(replace(client.login, timeout=min(client.login.timeout, _PAUSE_SECONDS))) as second:
        try:
            (reply,) = second.try_many([["PFCOUNT", "keyfleet:no-such-key"]])
        except UnreachableError:
            return True
    return None if isinstance(reply, ReplyError) else False


def obstacle(client: Client, replicas: int = 0) -> str | None:
    """Return what keeps a replica from being in sync, or a primary from having that many replicas online."""
    seen = observe(client)
    if seen["failing_over"]:
        return "a failover is under way"
    if seen["primary"] is None:
        count = len(online(seen))
        return f"only {count} of {replicas} replicas are online" if count < replicas else None
    if seen["syncing"]:
        return f"it is still copying the data of {Address.of(seen['primary'])}"
    return None if seen["link_up"] else f"its link to {Address.of(seen['primary'])} is down"


def online(seen: Mapping[str, Any]) -> list[Address]:
    """Return the replicas in an observation that have finished their sync, the most advanced first."""
    ranked = sorted(seen["replicas"], key=lambda replica: -replica["offset"])
    return [Address.of(replica) for replica in ranked if replica["state"] == "online"]


def upstream(seen: Mapping[str, Any]) -> Address | None:
    """Return whom the node of an observation follows."""
    return Address.of(seen["primary"]) if seen["primary"] else None


def _replica(text: str) -> dict[str, Any]:
    fields = dict(field.split("=", 1) for field in text.split(","))
    return {
        "host": fields["ip"],
        "port": int(fields["port"]),
        "state": fields["state"],
        "offset": int(fields["offset"]),
    }
