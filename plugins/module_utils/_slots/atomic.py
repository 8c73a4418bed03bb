"""Moving slots with Valkey 9's atomic slot migration. The server does the work, and a failure leaves nothing open."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._cluster.nodes import doubt_primary
from .._cluster.slots import SLOTS, compress
from .._connection import Client, pairs
from .._errors import KeyfleetError
from .._waiting import ALREADY_WAITED, MORE_TIME, log_reason
from .source import RUN_AGAIN, Source

_MOST_KEYS = 500_000
"""A migration forks the server, buffers the writes to its slots until it ends, and then deletes their keys at once."""
_ENDED = ("success", "failed", "cancelled")


def move(source: Source) -> None:
    client = source.client
    # A migration outlives the execution that started it, and the run too.
    _wait_for_exports(source)
    source.wait(
        lambda: doubt_primary(client.call("CLUSTER", "NODES"), source.target_id),
        f"news of the primary {source.target_name}",
        "Run again once the cluster is healthy.",
    )
    for slots in source.groups(SLOTS, _MOST_KEYS):
        ends = [slot for ends in compress(slots) for slot in ends]
        client.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", *ends, "NODE", source.target_id)
        _wait_for_exports(source)
        _require_success(source)


def resume(source: Source) -> None:
    """The execution before this one may have started a migration. If that fails, it must not be tried for ever."""
    _wait_for_exports(source)
    _require_success(source)
    move(source)


def _exports(client: Client) -> list[Mapping[str, Any]]:
    """Return the migrations from this node, the latest first."""
    return [job for job in map(pairs, client.call("CLUSTER", "GETSLOTMIGRATIONS")) if job["operation"] == "EXPORT"]


def _wait_for_exports(source: Source) -> None:
    def running() -> str | None:
        states = [job["state"] for job in _exports(source.client) if job["state"] not in _ENDED]
        return f"it is in the state '{states[0]}', and {source.describe_progress()}" if states else None

    source.wait(running, "a slot migration to end", MORE_TIME, resumable=True)
    if ALREADY_WAITED.get():
        ALREADY_WAITED.set(0)


def _require_success(source: Source) -> None:
    jobs = _exports(source.client)
    if jobs and jobs[0]["state"] != "success" and source.left():
        raise KeyfleetError(
            f"{source.client.login.address}: the migration of slots to {source.target_name} has ended as "
            f"'{jobs[0]['state']}', and their keys are still here. The server says: "
            f"{(jobs[0]['message'] or 'nothing').rstrip('.')}.{log_reason(source.log())} Look at the log of "
            f"{source.target_name}; if it refuses a login or a command, run site. {RUN_AGAIN}"
        )
