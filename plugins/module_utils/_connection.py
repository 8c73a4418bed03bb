"""One logged-in connection to a server."""

from __future__ import annotations

import contextlib
import importlib.util
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from ._errors import (
    BusyError,
    FilelessError,
    FullError,
    KeyfleetError,
    LoginError,
    NotListeningError,
    ReplyError,
    UnreachableError,
)
from ._login import CONNECTION_SPEC, Login
from ._wire import BrokenError, Command, LibraryWire, PlainWire, Refusal, RejectedError

__all__ = ["CONNECTION_SPEC", "Client", "Login", "client_library", "is_sentinel", "pairs", "parse_info", "reading_only"]

_HASH = re.compile(r"[0-9a-fA-F]{64}")
_READING = ContextVar("reading", default=False)
_BUSY = {
    "loading": "is still loading its data. Run again when it has finished.",
    "script": (
        "is busy with a script. Run again when that has ended, or end it with SCRIPT KILL or FUNCTION KILL, as in "
        "'sudo keyfleet-cli script kill'."
    ),
    "silent": (
        "does not answer in time. It may be running a slow command, or saving its data before a stop. Look at its log, "
        "and run again when it answers."
    ),
}


def client_library() -> str | None:
    """Return the name of the client library that would be used, without paying for its import."""
    return next((name for name in ("valkey", "redis") if importlib.util.find_spec(name)), None)


@contextlib.contextmanager
def reading_only() -> Iterator[None]:
    """Mark work that changes nothing. It uses the built-in client even where a library is installed."""
    token = _READING.set(True)
    try:
        yield
    finally:
        _READING.reset(token)


class Client:
    """Sends raw commands over RESP2, with a timeout, and returns replies as the server gave them. None is repeated.

    ``login`` is the way by which the server was in fact reached, which its configuration file may have shown. Use it
    as a context manager.
    """

    def __init__(self, login: Login) -> None:
        password = login.read_password()
        absence = NotListeningError(f"Nothing listens where {login.config_file} says. Start the server.")
        if login.unix_socket or not login.config_file:
            try:
                self._open(login, password)
                return
            except NotListeningError as error:
                absence = error
        if not (login.config_file and self._open_by_file(login, password)):
            raise absence

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self._wire.close()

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
        try:
            replies = self._wire.exchange(batch) if batch else []
        except RejectedError:
            raise self._refused() from None
        except BrokenError as error:
            raise self._unreachable(error) from None
        return [self._checked(command, reply, hidden) for command, reply in zip(batch, replies)]

    def info(self, *sections: str) -> dict[str, str]:
        """Return INFO's fields."""
        return parse_info(self.call("INFO", *sections))

    def config(self, *patterns: str) -> dict[str, str]:
        """Return the live directives that match."""
        return pairs(self.call("CONFIG", "GET", *patterns))

    def _open(self, login: Login, password: str | None) -> None:
        """At maxclients the server turns every new connection away, so keep asking for a slot that is freed."""
        deadline = time.monotonic() + login.timeout
        while time.monotonic() < deadline:
            with contextlib.suppress(FullError):
                self._open_once(login, password)
                return
            time.sleep(0.02)
        self._open_once(login, password)

    def _open_once(self, login: Login, password: str | None) -> None:
        # Importing a library would take longer than all the commands of an inspection.
        library = None if _READING.get() else client_library()
        self.login, self._logged_in = login, False
        self._wire = LibraryWire(library, login) if library else PlainWire(login)
        try:
            self._log_in(password)
        except BaseException:
            self.close()
            raise
        self._logged_in = True

    def _open_by_file(self, login: Login, password: str | None) -> bool:
        """Return whether the file's server was reached. It is not if it is stopped, or another one has its port."""
        # Imported late, so that a server whose socket answers costs nothing more.
        from ._route import Routes

        routes = Routes(login)
        trouble: KeyfleetError | None = None
        for route in routes:
            try:
                self._open(route, password)
            except NotListeningError:
                continue
            except (LoginError, UnreachableError) as error:
                if routes.is_own(route, None):
                    if isinstance(error, (LoginError, FullError)):
                        raise
                    trouble = trouble or error
                continue
            (info,) = self.try_many([["INFO", "server"]])
            fields = None if isinstance(info, ReplyError) else parse_info(info)
            if routes.is_own(route, fields):
                return True
            self.close()
            if fields and not fields.get("config_file"):
                trouble = trouble or FilelessError(route.address)
        if trouble:
            raise trouble
        return False

    def _log_in(self, password: str | None) -> None:
        if password is None:
            self.try_many([["PING"]])
            return
        try:
            self.call("AUTH", self.login.user or "default", password, secrets=[password])
        except ReplyError as error:
            raise (error if error.reply.startswith("unknown command") else self._refused()) from None

    def _checked(self, command: Command, reply: Any, secrets: tuple[str, ...]) -> Any:
        if isinstance(reply, list):
            reply = next((item for item in reply if isinstance(item, Refusal)), reply)
        if not isinstance(reply, Refusal):
            return reply
        text = _HASH.sub("<hash>", str(reply))
        for secret in filter(None, secrets):
            text = text.replace(secret, "<secret>")
        if text.startswith("unknown command"):
            # The reply goes on to quote the arguments, cut short, so a secret among them could not be recognised.
            return ReplyError(
                f"The server at {self.login.address} has no command {str(command[0]).upper()}. Unless it is a "
                "Sentinel, a rename-command line hides it: delete that line, and restart the server.",
                "unknown command",
            )
        container = str(command[0]).upper() in ("ACL", "CLIENT", "CLUSTER", "CONFIG", "SENTINEL")
        name = " ".join(map(str, command[: 2 if container else 1]))
        return ReplyError(f"The server at {self.login.address} refused {name}: {text}", text)

    def _refused(self) -> LoginError:
        password = self.login.read_password() or ""
        blanks = " Its password begins or ends with a blank, which counts." if password != password.strip() else ""
        return LoginError(
            f"The server at {self.login.address} refused the login of '{self.login.user or 'default'}': the password "
            f"is wrong or missing, or the user is off.{blanks} Check login_user and login_password."
        )

    def _unreachable(self, error: BrokenError) -> UnreachableError:
        text = f"Cannot talk to the server at {self.login.address}: {str(error).rstrip('.')}."
        local = bool(self.login.unix_socket) or self.login.by_file
        if error.cause == "absent":
            return NotListeningError(f"{text} Start it, or correct the address.")
        # The server hangs up so soon after its reply that sending the login can fail before the reply is read.
        if error.cause == "full" or (error.cause == "closed" and self.login.unix_socket and not self._logged_in):
            return FullError(
                f"The server at {self.login.address} has reached maxclients, and no client left within "
                f"{self.login.timeout:g} s. Stop an application that is connected, or cut one off on the node with "
                "'sudo ss -K dst CLIENT_ADDRESS sport = :PORT'; then run again."
            )
        if error.cause in _BUSY and (error.cause != "silent" or local or self._logged_in):
            return BusyError(f"The server at {self.login.address} {_BUSY[error.cause]}")
        if local:
            return UnreachableError(f"{text} Look at its log, and run again when it answers.")
        if self.login.tls:
            return UnreachableError(f"{text} Check that the port speaks TLS, and ca_cert, client_cert and client_key.")
        return UnreachableError(f"{text} Check the address; if the port speaks TLS, set tls and ca_cert.")


def pairs(reply: list[Any]) -> dict[str, Any]:
    """Return a flat reply of names and values as a dict."""
    return dict(zip(reply[::2], reply[1::2]))


def parse_info(text: str) -> dict[str, str]:
    """Return the fields of an INFO or CLUSTER INFO reply."""
    return dict(line.split(":", 1) for line in text.splitlines() if ":" in line and not line.startswith("#"))


def is_sentinel(info: Mapping[str, str]) -> bool:
    """Whether INFO's fields are a Sentinel's."""
    return "sentinel" in (info.get("server_mode"), info.get("redis_mode"))
