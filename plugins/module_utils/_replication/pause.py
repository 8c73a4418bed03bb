"""Holding a primary's writes back while Sentinel promotes a replica."""

from __future__ import annotations

import time

from .._connection import Client, Login
from .._detached import detach
from .._errors import NotListeningError, UnreachableError
from .observe import holds_writes, observe, upstream

MARGIN = 3
"""How many seconds before its end a pause counts as abandoned. One look at it takes a second."""


def begin(client: Client, duration: int) -> None:
    """Leave a process behind that sees to the pause's end, if no later task does."""
    abandoned = time.monotonic() + duration - MARGIN
    client.call("CLIENT", "PAUSE", duration * 1000, "WRITE")
    detach(lambda: _stand_by(client.login, abandoned))


def end(client: Client) -> None:
    client.call("CLIENT", "UNPAUSE")


def drop_clients(client: Client) -> None:
    """They then ask Sentinel again who the primary is."""
    client.call_many([["CLIENT", "KILL", "TYPE", kind] for kind in ("normal", "pubsub")])


def _stand_by(login: Login, abandoned: float) -> None:
    """Sentinel cannot demote a paused server, which would acknowledge the waiting writes first, and then lose them."""
    while time.monotonic() < abandoned + MARGIN:
        try:
            with Client(login) as client:
                if upstream(observe(client)) or not holds_writes(client):
                    return
                if time.monotonic() >= abandoned:
                    drop_clients(client)
                    return
        except NotListeningError:
            return
        except UnreachableError:
            # Whoever else drops the clients, drops this one too.
            time.sleep(0.1)
