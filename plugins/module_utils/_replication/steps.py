"""The commands that change a node's role, and the waits that prove them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path

from .._connection import Client
from .._errors import KeyfleetError, ReplyError
from .._waiting import log_tail, wait_for
from . import pause
from .address import Address
from .observe import observe, obstacle, upstream

_LINK_ADVICE = (
    "Check that the other node runs, that each trusts the other's certificate, and that primary_user and "
    "primary_password are valid there; a large data set needs a longer wait_timeout. Then run again."
)


def join(client: Client, primary: Address) -> None:
    client.call("REPLICAOF", primary.host, primary.port)


def follow(client: Client, primary: Address) -> None:
    join(client, primary)
    pause.release(client)


def hold_writes(client: Client, duration: int, seconds: float) -> None:
    """Hold writes back, and wait until every replica has acknowledged those that came before."""
    pause.begin(client, duration)
    # The primary's own heartbeats move its offset even now, so the goal is fixed once.
    goal = observe(client)["offset"]

    def lagging() -> str | None:
        replicas = observe(client)["replicas"]
        behind = [str(Address.of(one)) for one in replicas if one["state"] != "online" or one["offset"] < goal]
        if not replicas:
            return "all of them have disconnected"
        return f"{', '.join(behind)} stayed behind" if behind else None

    advice = (
        "The pause was ended; if a replica had left, which Sentinel may have promoted, clients were dropped first. "
        "Fix the replica, or allow more time; then run again."
    )
    try:
        _wait(client, lagging, "its replicas to catch up", min(seconds, duration / 2), advice)
    except KeyfleetError:
        pause.end(client)
        raise


def step_down(client: Client, successor: Address, seconds: float) -> None:
    """The server holds writes back until the successor has them all, and only then do the two change places."""
    # With its own limit, the server takes writes again even if this process dies.
    client.call("FAILOVER", "TO", successor.host, successor.port, "TIMEOUT", int((seconds + 1) * 1000))

    def unfinished() -> str | None:
        seen = observe(client)
        if seen["failing_over"]:
            return f"{successor} has not {'taken over' if seen['primary'] else 'caught up'}"
        return None if upstream(seen) else f"{successor} declined"

    try:
        _wait(client, unfinished, "the switchover", seconds, f"The switchover was cancelled. {_LINK_ADVICE}")
    except KeyfleetError:
        with contextlib.suppress(ReplyError):
            client.call("FAILOVER", "ABORT")
        raise


def await_link(client: Client, seconds: float) -> None:
    _wait(client, lambda: obstacle(client), "replication", seconds, f"It keeps trying. {_LINK_ADVICE}", resumable=True)


def _wait(
    client: Client, seen: Callable[[], str | None], expected: str, seconds: float, advice: str, resumable: bool = False
) -> None:
    def log() -> list[str]:
        live = client.config("dir", "logfile")
        return log_tail(str(Path(live["dir"], live["logfile"])))

    where = f"The server at {client.login.address}"
    wait_for(seen, where=where, expected=expected, seconds=seconds, advice=advice, log=log, resumable=resumable)
