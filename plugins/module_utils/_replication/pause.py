"""Holding a primary's writes back while Sentinel promotes a replica.

Sentinel cannot demote a paused server. If the pause simply ended, the server would acknowledge the waiting writes and
then lose them. So a guard stays behind: a process that ends the pause in its own way, unless a later task does.

A promotion shows here only as a replica that leaves. The guard's connection is named after the replicas that were
there at first, so that a later task can tell too.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from .._connection import Client, Login
from .._detached import detach_until_ready
from .._errors import KeyfleetError, NotListeningError, UnreachableError
from .._rotation.connections import parse_client
from .address import Address
from .countdown import AGREEMENT, Countdown
from .observe import holds_writes, observe

_NAME = "keyfleet-pause:"
_TICK = 0.1


def begin(client: Client, duration: int) -> None:
    replicas = _first_replicas(client) | _replicas(observe(client))
    if not detach_until_ready(lambda ready: _guard(client.login, duration, replicas, ready)):
        raise KeyfleetError(
            f"Could not leave a process that pauses the server at {client.login.address} and ends that safely. Log in "
            "as a user who may use CLIENT SETNAME, ID, LIST, KILL, PAUSE and UNPAUSE, and check maxclients."
        )


def end(client: Client) -> None:
    """Clients keep their connections, unless this server may have been replaced."""
    if _first_replicas(client) <= _replicas(observe(client)):
        client.call_many([("CLIENT", "UNPAUSE"), *_dismissals(client)])
    else:
        time.sleep(AGREEMENT)
        release(client)


def release(client: Client) -> None:
    """Clients are dropped before the pause ends, so that they ask Sentinel again who the primary is."""
    client.call_many([*(["CLIENT", "KILL", "TYPE", kind] for kind in ("normal", "pubsub")), ["CLIENT", "UNPAUSE"]])


def _guard(login: Login, duration: int, replicas: set[str], ready: Callable[[], None]) -> None:
    countdown = Countdown(time.monotonic(), duration, replicas)
    naming = ("CLIENT", "SETNAME", _NAME + ",".join(replicas))
    with Client(login) as client:
        earlier = _dismissals(client)
        own = client.call("CLIENT", "ID")
        # A client that kills itself is skipped, so this only proves the right.
        client.call_many([("CLIENT", "KILL", "ID", own), naming])
        client.call_many([("CLIENT", "PAUSE", countdown.span * 1000, "WRITE"), *earlier])
        ready()
        done = _watch(client, countdown)
    # The connection was closed, as in a rotation of its password, or the server stalled.
    while not done and time.monotonic() < countdown.expiry:
        time.sleep(_TICK)
        try:
            with Client(login) as client:
                if max(_guards(client), default=own) > own or not _is_paused(client):
                    return
                client.call(*naming)
                done = _watch(client, countdown)
        except UnreachableError as error:
            done = isinstance(error, NotListeningError)


def _watch(client: Client, countdown: Countdown) -> bool:
    """Return whether the pause is over, and not merely the connection."""
    try:
        while (seen := observe(client))["paused"] is not False and not countdown.due(time.monotonic(), _replicas(seen)):
            time.sleep(_TICK)
        if _is_paused(client) is not False:
            release(client)
    except UnreachableError:
        return False
    return True


def _is_paused(client: Client) -> bool | None:
    """None if the server does not report it. The guard then exits only when its connection is closed."""
    reported: bool | None = observe(client)["paused"]
    return holds_writes(client) if reported is None else reported


def _guards(client: Client) -> dict[int, str]:
    listed = map(parse_client, client.call("CLIENT", "LIST", "TYPE", "normal").split("\n"))
    return {int(one["id"]): one["name"] for one in listed if one.get("name", "").startswith(_NAME)}


def _dismissals(client: Client) -> list[tuple[str | int, ...]]:
    return [("CLIENT", "KILL", "ID", number) for number in _guards(client)]


def _first_replicas(client: Client) -> set[str]:
    return {one for name in _guards(client).values() for one in name.removeprefix(_NAME).split(",") if one}


def _replicas(seen: Mapping[str, Any]) -> set[str]:
    return {str(Address.of(one)) for one in seen["replicas"]}
