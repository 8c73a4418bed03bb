"""Taking passwords away from a running server for a while, to see who still needs them."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from .._acl.aclfile import parse_users
from .._acl.server import TRIAL, refuse_during_trial
from .._acl.user import User, hash_password
from .._connection import Client, Login
from .._detached import detach
from .._errors import KeyfleetError
from .._waiting import wait_for
from .failures import Evidence, find_failures

Hashes = Mapping[str, frozenset[str]]

_COUNTER = ("INFO", "stats", "errorstats")
# Without a count the server gives only ten entries.
_LOG = ("ACL", "LOG", 1_000_000)
_POLL_SECONDS = 0.05


def find_others(client: Client, kept: Hashes) -> Hashes:
    """Return each user's live passwords that are not to be kept, refusing a trial that would shut anybody out."""
    refuse_during_trial(client)
    own_name, lines = client.call_many([("ACL", "WHOAMI"), ("ACL", "LIST")])
    live = parse_users(lines)
    others = {}
    for name, hashes in kept.items():
        present = live.get(name, User()).hashes
        if present.isdisjoint(hashes):
            raise KeyfleetError(
                f"User '{name}' has none of keep_hashes on {client.login.address}, so a trial would leave it no "
                "password. Add the new password there first."
            )
        others[name] = present - hashes
    if hash_password(client.login.read_password() or "") in others.get(own_name, ()):
        raise KeyfleetError(
            f"The trial would take away the password with which this task logs in to {client.login.address} as "
            f"'{own_name}', so it might be unable to put it back. Log in with one of keep_hashes, or as another user."
        )
    return others


def read_baseline(client: Client) -> Evidence:
    """The log is read first here and last in ``watch``, so that a failure between two commands is never unexplained."""
    log, info = client.call_many([_LOG, _COUNTER])
    return Evidence.parse(info, log)


def watch(
    client: Client, baseline: Evidence, users: Collection[str], seconds: float, signals: Sequence[int]
) -> list[dict[str, Any]]:
    """Return the first failed logins, or none if the time passes without any."""
    deadline = time.monotonic() + seconds
    latest = baseline
    while not signals:
        is_last = time.monotonic() >= deadline
        latest = latest.followed_by(Evidence.parse(*client.call_many([_COUNTER, _LOG])))
        failures = find_failures(baseline, latest, users)
        if failures or is_last:
            return failures
        time.sleep(_POLL_SECONDS)
    raise KeyfleetError(
        f"The trial on {client.login.address} was ended by {signal.Signals(signals[0]).name} and proves nothing. "
        "The passwords were put back. Run it again."
    )


@contextlib.contextmanager
def withdrawn(client: Client, others: Hashes, kept: Hashes) -> Iterator[Sequence[int]]:
    """Remove the passwords for a while, live only. Yields the termination signals that arrive, which are only noted."""
    signals: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, frame: signals.append(received))
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
    }
    with contextlib.ExitStack() as cleanup:
        for number, handler in handlers.items():
            cleanup.callback(signal.signal, number, handler)
        client.try_many([("CLIENT", "SETNAME", TRIAL)])
        cleanup.enter_context(_guarded(client.login, others, kept))
        cleanup.callback(_put_back, client, others, kept)
        client.call_many(_edits(others, "!"))
        yield signals


@contextlib.contextmanager
def _guarded(login: Login, others: Hashes, kept: Hashes) -> Iterator[None]:
    """Leave a process that puts the passwords back if this one is killed, which closes the pipe without a word."""
    reading, writing = os.pipe()

    def stand_by() -> None:
        if not os.read(reading, 1):
            with Client(login) as client:
                _put_back(client, others, kept)

    detach(stand_by, reading)
    try:
        yield
    finally:
        os.write(writing, b".")
        os.close(writing)
        os.close(reading)


def _restore(client: Client, others: Hashes, kept: Hashes) -> None:
    """A user that has lost its kept passwords meanwhile was revoked or deleted by another run, and stays so."""
    live = parse_users(client.call("ACL", "LIST"))
    owed = {name: hashes for name, hashes in others.items() if live.get(name, User()).hashes & kept[name]}
    client.call_many(_edits(owed, "#"))


def _edits(others: Hashes, sign: str) -> list[list[str]]:
    return [["ACL", "SETUSER", name, *(sign + one for one in hashes)] for name, hashes in others.items() if hashes]


def _put_back(client: Client, others: Hashes, kept: Hashes) -> None:
    def obstacle() -> str | None:
        try:
            with Client(client.login) as fresh:
                _restore(fresh, others, kept)
        except KeyfleetError as error:
            return f"this failed: {str(error).partition('. ')[0]}"
        return None

    try:
        _restore(client, others, kept)
    except KeyfleetError:
        wait_for(
            obstacle,
            where=f"The server at {client.login.address}",
            expected=f"the passwords of {', '.join(others)} to be put back after the trial",
            seconds=client.login.timeout,
            advice="They may be missing live, but were not saved so. Declare the users again, or restart the server.",
            log=list,
        )
