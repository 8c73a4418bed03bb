"""The connection that runs MONITOR."""

from __future__ import annotations

import socket
import time

from .._errors import KeyfleetError
from .._login import Login
from .._wire import connect, pack

MARK = "keyfleet-access"
"""The channel that it subscribes to. It also marks the sample's own commands."""

LONGEST_LINE = 4 * 2**20
_MOST_AT_ONCE = 2**20
_CHUNK = 2**16


class Feed:
    """A monitor counts as a normal client, whose output buffer has no limit unless all of them have one.

    So this one also subscribes. The server then closes it at the subscribers' limit, even if this process hangs.
    """

    def __init__(self, login: Login) -> None:
        self.too_long = 0
        self._rest, self._dropping = bytearray(), False
        self._socket = connect(login)
        try:
            if (password := login.read_password()) is not None:
                self._send("AUTH", login.user or "default", password)
                self._reply("AUTH")
            self._send("CLIENT", "ID")
            self.number = int(self._reply("CLIENT ID")[1:])
            self._socket.sendall(pack(["MONITOR"]) + pack(["PING", f'{MARK}"']) + pack(["SUBSCRIBE", MARK]))
            self._reply("MONITOR")
            replies = list(iter(lambda: self._reply("SUBSCRIBE or PING"), b":1"))
            self.escapes = any(each.endswith(f'{MARK}\\""'.encode()) for each in replies)
            """Whether its lines escape quotes and backslashes. Those of Valkey 8.1 before 8.1.2 do not."""
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._socket.close()

    def read(self, seconds: float) -> list[bytes]:
        """Return the lines that arrive in that time, or sooner if they are many."""
        deadline, size = time.monotonic() + seconds, 0
        lines: list[bytes] = []
        while size < _MOST_AT_ONCE and (left := deadline - time.monotonic()) > 0:
            self._socket.settimeout(left)
            try:
                chunk = self._receive(_CHUNK)
            except socket.timeout:
                break
            size += len(chunk)
            lines += self._complete(chunk)
        return lines

    def _complete(self, chunk: bytes) -> list[bytes]:
        *ends, rest = chunk.split(b"\n")
        if ends:
            ends[:1] = [] if self._dropping else [bytes(self._rest) + ends[0]]
            self._rest, self._dropping = bytearray(), False
        if not self._dropping:
            self._rest += rest
        if len(self._rest) > LONGEST_LINE:
            self._rest, self._dropping = bytearray(), True
            self.too_long += 1
        return [line[:-1] for line in ends]

    def _receive(self, most: int) -> bytes:
        if chunk := self._socket.recv(most):
            return chunk
        raise ConnectionResetError

    def _send(self, *command: str) -> None:
        self._socket.sendall(pack(command))

    def _reply(self, command: str) -> bytes:
        """Read one line and no further. An error's text is not shown, as it may quote the password."""
        lines: list[bytes] = []
        while not lines:
            lines = self._complete(self._receive(1))
        if lines[0].startswith(b"-"):
            raise KeyfleetError(
                f"The server refused {command}. A sample needs a login that may run MONITOR and subscribe to {MARK}: "
                "set valkey_server_login_user, and check that no rename-command line hides the command."
            )
        return lines[0]
