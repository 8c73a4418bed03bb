"""Turning ``tls-cluster`` on all nodes at once.

Nodes that disagree on it take each other's plain ports for TLS ports. So each node gets a detached process that is
already logged in and subscribed, and one PUBLISH, which the bus broadcasts, sets them all off. Such a process lives
only as long as its connection, and reports through that connection's name, so it leaves nothing on disk.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import time
from collections.abc import Callable
from typing import NoReturn

from .._config.document import load, replace_entries
from .._config.stored import edit_for
from .._connection import Client
from .._errors import KeyfleetError
from . import bus
from .connections import FLIPPER, Fields, close, others
from .instance import Instance

_CHANNEL = "__keyfleet__:flip"
_LIFETIME = 900
_READY = b"ready"


class _Subscriber(Client):
    def subscribe(self, name: str) -> None:
        self.call_many([("CLIENT", "SETNAME", name), ("SUBSCRIBE", _CHANNEL)])

    def receive(self) -> str:
        """Return the next message, however long that takes. Raises when the connection is closed."""
        self._connection.can_read(timeout=_LIFETIME)
        return str(self._connection.read_response()[2])


def arm(client: Client, instance: Instance, token: str, *, secure: bool) -> None:
    """Leave a process that flips this node when the token is published, in place of any earlier one."""
    disarm(client)
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        _detach(writing, lambda: _serve(client, instance, token, secure, writing))
    os.close(writing)
    os.waitpid(child, 0)
    with os.fdopen(reading, "rb") as pipe:
        if pipe.read() != _READY:
            raise KeyfleetError(
                f"Could not leave a subscriber on the server at {client.login.address}. Log in as a user who may "
                f"subscribe to {_CHANNEL}, and check maxclients. Nothing has been flipped."
            )


def fire(client: Client, token: str, *, secure: bool) -> bool:
    """Set all armed processes off, and return whether this node's own has flipped it."""
    armed = bool(_processes(client))
    client.call("PUBLISH", _CHANNEL, token, secrets=[token])
    return armed and _soon(lambda: (client.config("tls-cluster")["tls-cluster"] == "yes") == secure, 1)


def collect(client: Client) -> float | None:
    """Return when a process flipped this node, by the server's clock, once it has finished."""
    _soon(lambda: all(one["name"] != f"{FLIPPER}:busy" for one in _processes(client)), 5)
    notes = [one["name"].partition(":")[2] for one in _processes(client)]
    return next((int(note) / 1e6 for note in notes if note.isdecimal()), None)


def disarm(client: Client) -> None:
    close(client, _processes(client))


def _processes(client: Client) -> list[Fields]:
    return [one for one in others(client) if one["name"].startswith(FLIPPER)]


def _soon(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return met


def _detach(kept: int, work: Callable[[], None]) -> NoReturn:
    """Do the work in a grandchild that holds none of the task's files, or Ansible would wait for it."""
    with contextlib.suppress(BaseException):
        os.setsid()
        if not os.fork():
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_LIFETIME)
            # A collected object would close its descriptor, whose number is in use again by then.
            gc.disable()
            nothing = os.open(os.devnull, os.O_RDWR)
            for descriptor in range(3):
                os.dup2(nothing, descriptor)
            os.closerange(3, kept)
            os.closerange(kept + 1, os.sysconf("SC_OPEN_MAX"))
            work()
    os._exit(0)


def _serve(parent: Client, instance: Instance, token: str, secure: bool, pipe: int) -> None:
    """Nothing may be imported after the report: Ansible deletes the module's code when the task ends."""
    flip = [("UNSUBSCRIBE",), ("CONFIG", "SET", "tls-cluster", "yes" if secure else "no"), ("TIME",)]
    client = _Subscriber(parent.login)
    client.subscribe(FLIPPER)
    os.write(pipe, _READY)
    os.close(pipe)
    while client.receive() != token:
        pass
    seconds, microseconds = client.call_many([*flip, ("CLIENT", "SETNAME", f"{FLIPPER}:busy")])[2]
    # Leaves the processor to the other nodes of this machine, and lets the last node flip before the pings below.
    time.sleep(0.05)
    document = load(instance.document.path)
    replace_entries(document, [edit_for(document, "tls-cluster", "yes" if secure else None)], check_mode=False)
    # A ping that crossed the flip has been misread, and only the next one mends that.
    bus.announce(client, instance, rounds=2)
    client.subscribe(f"{FLIPPER}:{int(seconds) * 1_000_000 + int(microseconds)}")
    while True:
        client.receive()
