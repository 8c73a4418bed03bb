"""Whose command a line of MONITOR is. The line has only an address, so CLIENT LIST has to supply the user. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._acl.user import DEFAULT, SYSTEM_PREFIX
from .connections import Connection, address_of
from .lines import SOCKET, Line

_LOGINS = (b"auth", b"hello", b"reset")


class Sender(NamedTuple):
    """A user, or one address of ``default``. Without a user, the address of a connection that was gone too soon."""

    user: str | None
    address: str | None


def sender_of(connection: Connection) -> Sender | None:
    """Return None for the fleet's own links and accounts, which need no proposal."""
    if connection.kind != "client" or connection.user.startswith(SYSTEM_PREFIX):
        return None
    return Sender(connection.user, address_of(connection.origin) if connection.user == DEFAULT else None)


class Senders:
    def __init__(self) -> None:
        self._listed: dict[str, Sender | None] = {}
        self._known: dict[str, Sender | None] = {}
        self._last: Sender | None = None

    def need_listing(self, lines: Sequence[Line]) -> bool:
        """Forget the connections that log in again, and tell whether any of these lines is from an unknown one."""
        for line in lines:
            if line.origin and len(line.words[0]) <= 5 and line.words[0].lower() in _LOGINS:
                self._listed.pop(line.origin, None)
        self._known = self._listed
        return any(line.origin not in self._listed for line in lines if line.origin)

    def learn(self, connections: Iterable[Connection]) -> None:
        """Those of the listing before are kept for the lines at hand, as they may have closed since."""
        listed: dict[str, Sender | None] = {}
        for connection in connections:
            sender = sender_of(connection)
            shared = listed.get(connection.origin, sender) != sender
            listed[connection.origin] = Sender(None, SOCKET) if shared else sender
        self._known, self._listed = {**self._listed, **listed}, listed

    def of(self, line: Line) -> Sender | None:
        """Take the lines in order: a script's commands follow the line that called it."""
        if line.origin in self._known:
            self._last = self._known[line.origin]
        elif line.origin:
            self._last = Sender(None, address_of(line.origin))
        return self._last
