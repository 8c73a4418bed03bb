"""One logged-in connection to a server, through the valkey client or, where that is not packaged, redis."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import KeyfleetError, LoginError, NotListeningError, ReplyError, UnreachableError

CONNECTION_SPEC: dict[str, Any] = {
    "login_host": {"type": "str", "default": "localhost"},
    "login_port": {"type": "int", "default": 6379},
    "login_unix_socket": {"type": "path"},
    "login_user": {"type": "str"},
    "login_password": {"type": "str", "no_log": True},
    "login_password_file": {"type": "path", "no_log": False},
    "tls": {"type": "bool"},
    "ca_cert": {"type": "path"},
    "client_cert": {"type": "path"},
    "client_key": {"type": "path", "no_log": False},
    "validate_certs": {"type": "bool", "default": True},
    "timeout": {"type": "float", "default": 10.0},
}

_HASH = re.compile(r"[0-9a-fA-F]{64}")


@dataclass(frozen=True)
class Login:
    """Where a server is and who logs in to it."""

    host: str = "localhost"
    port: int = 6379
    unix_socket: str | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    password_file: str | None = None
    tls: bool = False
    ca_cert: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    validate_certs: bool = True
    timeout: float = 10.0

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Login:
        """Read the options of CONNECTION_SPEC, refusing combinations in which one would be ignored."""
        options = {name.removeprefix("login_"): params[name] for name in CONNECTION_SPEC}
        files = [name for name in ("ca_cert", "client_cert", "client_key") if params[name]]
        if params["tls"] is None:
            options["tls"] = bool(files)
        if options["password"] is not None and options["password_file"]:
            raise KeyfleetError("login_password and login_password_file are both set. Give one of them.")
        if options["user"] and options["password"] is None and not options["password_file"]:
            raise KeyfleetError("login_user is set without a password. Add login_password or login_password_file.")
        if options["unix_socket"] and options["tls"]:
            raise KeyfleetError("A unix socket has no TLS. Remove login_unix_socket, or tls and the certificates.")
        if files and not options["tls"]:
            raise KeyfleetError(f"{files[0]} is set although tls is false. Remove one of them.")
        if options["client_key"] and not options["client_cert"]:
            raise KeyfleetError("client_key is set without client_cert. Add the certificate.")
        for name in files:
            if not Path(params[name]).is_file():
                raise KeyfleetError(f"{name}: {params[name]} is not a file on the host that runs this task.")
        return cls(**options)

    @property
    def address(self) -> str:
        """The server's name in messages."""
        return self.unix_socket or f"{self.host}:{self.port}"

    def read_password(self) -> str | None:
        """Return the password; a file's line ending and byte order mark are not part of it."""
        if not self.password_file:
            return self.password
        try:
            return Path(self.password_file).read_bytes().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
        except OSError as error:
            raise LoginError(
                f"Cannot read login_password_file {self.password_file}: {error.strerror}. Check the path and become."
            ) from None


def client_library() -> str | None:
    """Return the name of the client library that would be used, without paying for its import."""
    return next((name for name in ("valkey", "redis") if importlib.util.find_spec(name)), None)


class Client:
    """Sends raw commands over RESP2, with a timeout and no retries, and returns replies as the server gave them.

    The libraries' high-level calls reorder ACL rules, retry wrong passwords and quote secrets in errors, so only
    their connection layer is used. Use it as a context manager.
    """

    def __init__(self, login: Login) -> None:
        name = client_library()
        if name is None:
            raise KeyfleetError(
                "This host has neither the 'valkey' nor the 'redis' Python library. Install one for the interpreter "
                "that Ansible uses (the package python3-redis or python3-valkey)."
            )
        self.login = login
        self._library = importlib.import_module(name)
        self._connection = _make_connection(self._library, login)
        try:
            self._log_in()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.disconnect()

    def call(self, *command: str | int, secrets: Iterable[str] = ()) -> Any:
        """Send one command, one word an argument. ``secrets`` are kept out of the error, as hashes always are."""
        return self.call_many([command], secrets=secrets)[0]

    def call_many(self, commands: Iterable[Iterable[str | int]], secrets: Iterable[str] = ()) -> list[Any]:
        """Send commands in one round trip. All of them run; the first error is raised after the last reply."""
        replies = self.try_many(commands, secrets)
        for reply in replies:
            if isinstance(reply, ReplyError):
                raise reply
        return replies

    def try_many(self, commands: Iterable[Iterable[str | int]], secrets: Iterable[str] = ()) -> list[Any]:
        """Like call_many, but a refused command's place holds its ReplyError. So does a failed command in EXEC's."""
        batch = [tuple(command) for command in commands]
        hidden = tuple(secrets)
        errors = self._library.exceptions
        try:
            if batch:
                self._connection.send_packed_command(self._connection.pack_commands(batch))
            return [self._read(command, hidden) for command in batch]
        except errors.AuthenticationError:
            raise self._refused() from None
        except (errors.ConnectionError, errors.TimeoutError, errors.InvalidResponse, OSError) as error:
            raise self._unreachable(error) from None

    def info(self, *sections: str) -> dict[str, str]:
        """Return INFO's fields."""
        return parse_info(self.call("INFO", *sections))

    def config(self, *patterns: str) -> dict[str, str]:
        """Return the live directives that match."""
        return pairs(self.call("CONFIG", "GET", *patterns))

    def _log_in(self) -> None:
        password = self.login.read_password()
        if password is None:
            self.try_many([["PING"]])
            return
        try:
            self.call("AUTH", self.login.user or "default", password, secrets=[password])
        except ReplyError:
            raise self._refused() from None

    def _read(self, command: tuple[str | int, ...], secrets: tuple[str, ...]) -> Any:
        refusal = self._library.exceptions.ResponseError
        try:
            reply = self._connection.read_response()
        except refusal as error:
            reply = error
        if isinstance(reply, list):
            reply = next((item for item in reply if isinstance(item, refusal)), reply)
        if not isinstance(reply, refusal):
            return reply
        text = _HASH.sub("<hash>", str(reply))
        for secret in filter(None, secrets):
            text = text.replace(secret, "<secret>")
        container = str(command[0]).upper() in ("ACL", "CLIENT", "CLUSTER", "CONFIG", "SENTINEL")
        name = " ".join(map(str, command[: 2 if container else 1]))
        return ReplyError(f"The server at {self.login.address} refused {name}: {text}", text)

    def _refused(self) -> LoginError:
        return LoginError(
            f"The server at {self.login.address} refused the login of '{self.login.user or 'default'}': the password "
            "is wrong or missing, or the user is off. Check login_user and login_password."
        )

    def _unreachable(self, error: Exception) -> UnreachableError:
        text = f"Cannot talk to the server at {self.login.address}: {str(error).rstrip('.')}."
        if isinstance(error.__context__, (ConnectionRefusedError, FileNotFoundError)):
            return NotListeningError(f"{text} Start it, or correct the address.")
        if self.login.unix_socket or isinstance(error, self._library.exceptions.BusyLoadingError):
            return UnreachableError(f"{text} Look at its log, and run again when it answers.")
        if self.login.tls:
            return UnreachableError(f"{text} Check that the port speaks TLS, and ca_cert, client_cert and client_key.")
        return UnreachableError(f"{text} Check the address; if the port speaks TLS, set tls and ca_cert.")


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
    accepted = {name for base in kind.__mro__ for name in inspect.signature(base.__init__).parameters}
    if "driver_info" in accepted:
        accepted -= {"lib_name", "lib_version"}
    return kind(**{name: value for name, value in options.items() if name in accepted})


def pairs(reply: list[Any]) -> dict[str, Any]:
    """Return a flat reply of names and values as a dict."""
    return dict(zip(reply[::2], reply[1::2]))


def parse_info(text: str) -> dict[str, str]:
    """Return the fields of an INFO or CLUSTER INFO reply."""
    return dict(line.split(":", 1) for line in text.splitlines() if ":" in line and not line.startswith("#"))


def is_sentinel(info: Mapping[str, str]) -> bool:
    """Whether INFO's fields are a Sentinel's."""
    return "sentinel" in (info.get("server_mode"), info.get("redis_mode"))
