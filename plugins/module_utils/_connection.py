"""One logged-in connection to a server."""

from __future__ import annotations

import contextlib
import importlib.util
import re
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

from ._errors import FilelessError, KeyfleetError, LoginError, NotListeningError, ReplyError, UnreachableError
from ._login import CONNECTION_SPEC, Login
from ._wire import BrokenError, Command, LibraryWire, PlainWire, Refusal, RejectedError

__all__ = ["CONNECTION_SPEC", "Client", "Login", "client_library", "is_sentinel", "pairs", "parse_info", "reading_only"]

_HASH = re.compile(r"[0-9a-fA-F]{64}")
_READING = ContextVar("reading", default=False)


def client_library() -> str | None:
    """Return the name of the client library that would be used, without paying for its import."""
    return next((name for name in ("valkey", "redis") if importlib.util.find_spec(name)), None)


@contextlib.contextmanager
def reading_only() -> Iterator[None]:
    """Mark work that changes nothing, and connects without a client library, which a host may lack."""
    token = _READING.set(True)
    try:
        yield
    finally:
        _READING.reset(token)


class Client:
    """Sends raw commands over RESP2, with a timeout and no retries, and returns replies as the server gave them.

    ``login`` is the way by which the server was in fact reached, which its configuration file may have shown. Use it
    as a context manager.
    """

    def __init__(self, login: Login) -> None:
        if not (client_library() or _READING.get()):
            raise KeyfleetError(
                "This host has neither the 'valkey' nor the 'redis' Python library. Install one for the interpreter "
                "that Ansible uses (the package python3-redis or python3-valkey)."
            )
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
        # Importing a library would take longer than all that a survey asks.
        library = None if _READING.get() else client_library()
        self.login = login
        self._wire = LibraryWire(library, login) if library else PlainWire(login)
        try:
            self._log_in(password)
        except BaseException:
            self.close()
            raise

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
                    if isinstance(error, LoginError):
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
        except ReplyError:
            raise self._refused() from None

    def _checked(self, command: Command, reply: Any, secrets: tuple[str, ...]) -> Any:
        if isinstance(reply, list):
            reply = next((item for item in reply if isinstance(item, Refusal)), reply)
        if not isinstance(reply, Refusal):
            return reply
        text = _HASH.sub("<hash>", str(reply))
        for secret in filter(None, secrets):
            text = text.replace(secret, "<secret>")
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
        if error.absent:
            return NotListeningError(f"{text} Start it, or correct the address.")
        if self.login.unix_socket or self.login.by_file or error.busy:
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
