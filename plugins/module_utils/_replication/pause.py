"""Holding a primary's writes back while Sentinel promotes a replica.

Sentinel cannot demote a paused server. If the pause simply ran out, the server would acknowledge the waiting writes
and then lose them. So a process stays behind, which ends the pause in its own way unless a later task does.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from .._connection import Client, Login
from .._detached import detach_until_ready
from .._errors import KeyfleetError
from .._rotation.connections import parse_client
from .address import Address
from .observe import observe

_GUARD = "keyfleet-pause"
"""The name of that process's connection. The process ends with it."""
_AGREEMENT = 10
"""Seconds for all Sentinels to learn of a promotion, of which they tell each other every two."""
_SLACK = 5


def begin(client: Client, duration: int) -> None:
    _dismiss_guard(client)
    client.call("CLIENT", "PAUSE", (duration + _AGREEMENT + _SLACK) * 1000, "WRITE")
    if not detach_until_ready(lambda ready: _guard(client.login, duration, ready)):
        end(client)
        raise KeyfleetError(
            f"Could not leave a process that ends the pause of the server at {client.login.address}, so writes go on "
            "as before. Log in as a user who may use CLIENT SETNAME, and check maxclients."
        )


def end(client: Client) -> None:
    client.call("CLIENT", "UNPAUSE")
    _dismiss_guard(client)


def release(client: Client) -> None:
    """Clients are dropped before the pause ends, so that they ask Sentinel again who the primary is."""
    client.call_many([*(["CLIENT", "KILL", "TYPE", kind] for kind in ("normal", "pubsub")), ["CLIENT", "UNPAUSE"]])


def _dismiss_guard(client: Client) -> None:
    listed = map(parse_client, client.call("CLIENT", "LIST", "TYPE", "normal").split("\n"))
    client.call_many(("CLIENT", "KILL", "ID", one["id"]) for one in listed if one.get("name") == _GUARD)


def _guard(login: Login, duration: int, ready: Callable[[], None]) -> None:
    """A replica that leaves may have been promoted. Until the Sentinels agree, dropped clients would come back."""
    deadline = time.monotonic() + duration
    with Client(login) as client:
        client.call("CLIENT", "SETNAME", _GUARD)
        replicas = _replicas(client)
        ready()
        while (whole := replicas <= _replicas(client)) and time.monotonic() < deadline:
            time.sleep(0.1)
        if not whole:
            deadline = max(deadline, time.monotonic() + _AGREEMENT)
        while (paused := observe(client)["paused"] is not False) and time.monotonic() < deadline:
            time.sleep(0.1)
        if paused:
            release(client)


def _replicas(client: Client) -> set[Address]:
    return set(map(Address.of, observe(client)["replicas"]))
