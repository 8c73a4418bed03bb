"""RESP2 on one connection: by the valkey or the redis library, or for a survey by the standard library alone."""

from __future__ import annotations

import importlib
import inspect
import socket
from collections.abc import Sequence
from types import ModuleType
from typing import Any, BinaryIO, Union

from ._login import Login

Command = Sequence[Union[str, int]]

_BAD_LOGIN = ("NOAUTH", "WRONGPASS")
_BUSY = ("LOADING", "ERR max number of clients")


class Refusal(str):
    """The text of an error reply."""


class RejectedError(Exception):
    """The server wants another login."""


class BrokenError(Exception):
    """The conversation failed. ``absent``: nothing listens. ``busy``: the server is there, but cannot serve yet."""

    def __init__(self, error: Exception | str, *, absent: bool = False, busy: bool = False) -> None:
        super().__init__(str(error))
        self.absent, self.busy = absent, busy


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
        except (errors.ConnectionError, errors.TimeoutError, errors.InvalidResponse, OSError) as error:
            absent = _is_absent(error.__context__)
            raise BrokenError(error, absent=absent, busy=isinstance(error, errors.BusyLoadingError)) from None

    def close(self) -> None:
        self._connection.disconnect()

    def _read(self) -> Any:
        refusal = self._errors.ResponseError
        try:
            reply = self._connection.read_response()
        except refusal as error:
            return Refusal(error)
        if isinstance(reply, list):
            return [Refusal(item) if isinstance(item, refusal) else item for item in reply]
        return reply


class PlainWire:
    """Enough for reading, also on a host that has no client library yet."""

    def __init__(self, login: Login) -> None:
        self._login = login
        self._socket: socket.socket | None = None

    def exchange(self, commands: Sequence[Command]) -> list[Any]:
        """Return a reply for each command."""
        try:
            self._socket = self._socket or _connect(self._login)
            self._socket.sendall(b"".join(map(_pack, commands)))
            with self._socket.makefile("rb") as stream:
                return [read_reply(stream) for _unused in commands]
        except (OSError, ValueError, OverflowError) as error:
            reason = error if isinstance(error, OSError) else "its reply is not Valkey's"
            raise BrokenError(reason, absent=_is_absent(error)) from None

    def close(self) -> None:
        if self._socket:
            self._socket.close()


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
    if text.startswith(_BUSY):
        raise BrokenError(text.partition(" ")[2], busy=True)
    return Refusal(text.removeprefix("ERR ").removeprefix("NOPERM "))


def _pack(command: Command) -> bytes:
    words = [str(word).encode(errors="surrogateescape") for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


def _is_absent(error: BaseException | None) -> bool:
    return isinstance(error, (ConnectionRefusedError, FileNotFoundError))


def _connect(login: Login) -> socket.socket:
    if not login.tls:
        return open_socket(login.unix_socket or (login.host, login.port), login.timeout)
    # Imported late, as most surveys go over a unix socket.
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
