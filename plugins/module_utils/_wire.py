"""RESP2 on one connection: by the valkey or the redis library, or by a built-in client that needs neither."""

from __future__ import annotations

import importlib
import inspect
import socket
from collections.abc import Sequence
from types import ModuleType
from typing import Any, BinaryIO, Literal, Union

from ._login import Login

Command = Sequence[Union[str, int]]
Cause = Literal["absent", "closed", "full", "loading", "script", "silent", "other"]
"""Why a conversation failed. ``absent``: nothing listens. ``closed``: the server hung up without a word."""

_BAD_LOGIN = ("NOAUTH", "WRONGPASS")
_NOT_NOW: dict[str, Cause] = {"LOADING ": "loading", "BUSY ": "script", "max number of clients": "full"}


class Refusal(str):
    """The text of an error reply."""


class RejectedError(Exception):
    """The server wants another login."""


class BrokenError(Exception):
    """The conversation failed."""

    def __init__(self, error: Exception | str, cause: Cause) -> None:
        super().__init__(str(error))
        self.cause = cause


class LibraryWire:
    """The libraries' high-level calls reorder ACL rules, retry wrong passwords and quote secrets in errors, so only
    their connection layer is used.
    """

    def __init__(self, name: str, login: Login) -> None:
        library = importlib.import_module(name)
        self._errors = library.exceptions
        self._connection = _make_connection(library, login)

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Return a reply for each command."""
        errors = self._errors
        try:
            self._connection.send_packed_command(self._connection.pack_commands(commands))
            return [self._read() for _unused in commands]
        except errors.AuthenticationError:
            raise RejectedError from None
        except errors.TimeoutError as error:
            raise BrokenError(error, "silent") from None
        except (errors.ConnectionError, errors.InvalidResponse, OSError) as error:
            cause = "loading" if isinstance(error, errors.BusyLoadingError) else _cause_in(str(error))
            raise BrokenError(error, cause or _cause_of(error.__context__)) from None

    def close(self) -> None:
        self._connection.disconnect()

    def _read(self) -> Any:
        refusal = self._errors.ResponseError
        try:
            reply = self._connection.read_response()
        except refusal as error:
            return _refusal(str(error))
        if isinstance(reply, list):
            return [Refusal(item) if isinstance(item, refusal) else item for item in reply]
        return reply


class PlainWire:
    """The built-in client. It serves every inspection, and all work on a host that has no client library."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self._open: tuple[socket.socket, BinaryIO] | None = None
        self._failure: BrokenError | None = None

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Return a reply for each command. A failure is final, as a late reply would be taken for another's."""
        if self._failure:
            raise self._failure
        replies: list[Any] = []
        refusals: list[Exception] = []
        try:
            connection, stream = self._connected()
            connection.sendall(b"".join(map(pack, commands)))
            for _unused in commands:
                try:
                    replies.append(read_reply(stream))
                except (RejectedError, BrokenError) as refusal:
                    refusals.append(refusal)
        except (OSError, ValueError, OverflowError) as error:
            reason = error if isinstance(error, OSError) else "its reply is not Valkey's"
            self._failure = BrokenError(reason, _cause_of(error))
            refusals.append(self._failure)
            self.close()
        if refusals:
            raise refusals[0]
        return replies

    def close(self) -> None:
        for each in self._open or ():
            each.close()

    def _connected(self) -> tuple[socket.socket, BinaryIO]:
        """One stream serves all exchanges, as its buffer may already hold a subscriber's next message."""
        if not self._open:
            connection = connect(self._login)
            self._open = connection, connection.makefile("rb")
        return self._open


def read_reply(stream: BinaryIO) -> Any:
    """Return the next reply as the libraries would. What is not RESP2 raises ValueError."""
    line = stream.readline(1 << 20)
    if not line:
        raise ConnectionResetError(0, "Connection closed by server")
    kind, text = line[:1], line[1:-2].decode(errors="surrogateescape")
    if kind not in b"+-:$*" or not line.endswith(b"\r\n"):
        raise ValueError
    if kind in b"+-":
        return text if kind == b"+" else _refusal(text)
    number = int(text)
    if kind == b":" or number < 0:
        return number if kind == b":" else None
    if kind == b"*":
        return [read_reply(stream) for _unused in range(number)]
    data = stream.read(number + 2)
    if data[number:] != b"\r\n":
        raise ValueError
    return data[:number].decode(errors="surrogateescape")


def open_socket(address: str | tuple[str, int], timeout: float) -> socket.socket:
    """Connect to a unix socket or a port."""
    if not isinstance(address, str):
        return socket.create_connection(address, timeout)
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    try:
        connection.connect(address)
    except OSError:
        connection.close()
        raise
    return connection


def _refusal(text: str) -> Refusal:
    if text.startswith(_BAD_LOGIN):
        raise RejectedError
    if cause := _cause_in(text.removeprefix("ERR ")):
        raise BrokenError(text, cause)
    return Refusal(text.removeprefix("ERR ").removeprefix("NOPERM "))


def pack(command: Command) -> bytes:
    words = [str(word).encode(errors="surrogateescape") for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def _cause_in(reply: str) -> Cause | None:
    return next((cause for start, cause in _NOT_NOW.items() if reply.startswith(start)), None)


def _cause_of(error: BaseException | None) -> Cause:
    if isinstance(error, (ConnectionRefusedError, FileNotFoundError)):
        return "absent"
    if isinstance(error, (BrokenPipeError, ConnectionResetError)) or type(error).__name__ == "SSLEOFError":
        return "closed"
    return "silent" if isinstance(error, socket.timeout) else "other"


def connect(login: Login) -> socket.socket:
    if not login.tls:
        return open_socket(login.unix_socket or (login.host, login.port), login.timeout)
    # Imported late, as most inspections go over a unix socket.
    import ssl

    context = ssl.create_default_context()
    if not login.validate_certs:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if login.ca_cert:
        context.load_verify_locations(login.ca_cert)
    if login.client_cert:
        context.load_cert_chain(login.client_cert, login.client_key, password="")
    return context.wrap_socket(open_socket((login.host, login.port), login.timeout), server_hostname=login.host)


def _make_connection(library: ModuleType, login: Login) -> Any:
    options: dict[str, Any] = {
        "socket_timeout": login.timeout,
        "socket_connect_timeout": login.timeout,
        "decode_responses": True,
        "encoding_errors": "surrogateescape",
        "protocol": 2,
        # Without these the libraries send CLIENT SETINFO, which a narrow user's ACL LOG records as a denial.
        "lib_name": None,
        "lib_version": None,
        "driver_info": None,
    }
    if login.unix_socket:
        kind = library.UnixDomainSocketConnection
        options["path"] = login.unix_socket
    else:
        kind = library.SSLConnection if login.tls else library.Connection
        options.update(
            host=login.host,
            port=login.port,
            ssl_ca_certs=login.ca_cert,
            ssl_certfile=login.client_cert,
            ssl_keyfile=login.client_key,
            ssl_cert_reqs="required" if login.validate_certs else "none",
            ssl_check_hostname=login.validate_certs,
        )
    accepted: set[str] = set()
    for base in kind.__mro__:
        parameters = inspect.signature(base.__init__).parameters
        accepted.update(parameters)
        # Old libraries' class for unix sockets takes fewer options than its parent.
        if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
            break
    if "driver_info" in accepted:
        accepted -= {"lib_name", "lib_version"}
    return kind(**{name: value for name, value in options.items() if name in accepted})
