"""Turning ``tls-cluster`` on all nodes at once.

Nodes that disagree on it take each other's plain ports for TLS ports. So each node gets a detached process that is
already logged in and subscribed, and one PUBLISH, which the bus broadcasts, sets them all off. Such a process lives
only as long as its connections, and reports through the name of one, so it leaves nothing on disk.
"""

from __future__ import annotations

import itertools
import signal
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from .._config.document import load, replace_entries
from .._config.stored import edit_for
from .._connection import Client, Login
from .._detached import detach_until_ready
from .._errors import KeyfleetError
from .._lock import locked
from .._wire import PlainWire, Refusal
from . import bus
from .connections import ARMED_NAME, Fields, close, others
from .instance import Instance

_CHANNEL = "__keyfleet__:flip"
_LIFETIME = 900
_BUSY = f"{ARMED_NAME}:busy"


def arm(client: Client, instance: Instance, token: str, *, secure: bool) -> None:
    """Leave a process that switches tls-cluster here when the token is published. It replaces any earlier one."""
    disarm(client)
    if not detach_until_ready(lambda ready: _serve(client.login, instance, token, secure, ready)):
        raise KeyfleetError(
            f"Could not leave a subscriber on the server at {client.login.address}. Log in as a user who may "
            f"subscribe to {_CHANNEL}, and check maxclients. No node has switched yet."
        )


def fire(client: Client, token: str, *, secure: bool) -> bool:
    """Trigger all armed processes, and return whether the one on this node has switched tls-cluster."""
    armed = bool(_processes(client))
    client.call("PUBLISH", _CHANNEL, token, secrets=[token])
    return armed and _soon(lambda: (client.config("tls-cluster")["tls-cluster"] == "yes") == secure, 1)


def collect(client: Client) -> float | None:
    """Return when a process switched tls-cluster here, by the server's clock, once it has finished."""
    _soon(lambda: all(one["name"] != _BUSY for one in _processes(client)), 5)
    notes = [one["name"].partition(":")[2] for one in _processes(client)]
    return next((int(note) / 1e6 for note in notes if note.isdecimal()), None)


def disarm(client: Client) -> None:
    close(client, _processes(client))


def _processes(client: Client) -> list[Fields]:
    return [one for one in others(client) if one["name"].startswith(ARMED_NAME)]


def _soon(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return met


def _serve(login: Login, instance: Instance, token: str, secure: bool, ready: Callable[[], None]) -> None:
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_LIFETIME)
    commands = [("UNSUBSCRIBE",), ("CONFIG", "SET", "tls-cluster", "yes" if secure else "no"), ("TIME",)]
    client = Client(login)
    _rest(client, ARMED_NAME)
    messages = _subscribe(login)
    ready()
    while next(messages) != token:
        pass
    seconds, microseconds = client.call_many([*commands, ("CLIENT", "SETNAME", _BUSY)])[2]
    # Leaves the processor to the other nodes of this machine, and lets the last node switch before the pings below.
    time.sleep(0.05)
    with locked(instance.document.path.resolve().parent):
        document = load(instance.document.path)
        replace_entries(document, [edit_for(document, "tls-cluster", "yes" if secure else None)], check_mode=False)
    # A ping that was under way during the switch has been misread, and only the next one corrects that.
    bus.announce(client, instance, rounds=2)
    _rest(client, f"{ARMED_NAME}:{int(seconds) * 1_000_000 + int(microseconds)}")
    for _unused in messages:
        pass


def _rest(client: Client, name: str) -> None:
    """The server's ``timeout`` spares subscribers, so an idle connection listens to a channel that nobody uses."""
    client.call_many([("CLIENT", "SETNAME", name), ("SUBSCRIBE", f"{_CHANNEL}:unused")])


def _subscribe(login: Login) -> Iterator[str]:
    """Return the channel's messages, which end with an exception when the connection is closed."""
    wire = PlainWire(replace(login, timeout=_LIFETIME))
    password = login.read_password()
    greeting = ("PING",) if password is None else ("AUTH", login.user or "default", password)
    replies = wire.exchange([greeting, ("CLIENT", "SETNAME", ARMED_NAME), ("SUBSCRIBE", _CHANNEL)])
    if any(isinstance(reply, Refusal) for reply in replies):
        raise KeyfleetError("The subscription was refused.")
    # The server does not answer an empty command, so what is read in its place is the next message.
    return (wire.exchange([()])[0][2] for _unused in itertools.count())
