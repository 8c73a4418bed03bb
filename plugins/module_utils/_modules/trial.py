"""Loading modules into a throwaway server first, since one that does not load stops the real server's next start."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._config.syntax import encode, join_arguments
from .._connection import Client, Login, reading_only
from .._errors import KeyfleetError, UnreachableError
from .._throwaway import throwaway, without_arguments
from .._waiting import log_reason, log_tail, wait_for

_SECONDS = 60


def vocabulary(client: Client) -> set[str]:
    """Return what rules and settings can name on a server: commands, @categories and the directives of modules."""
    commands, categories = client.call_many([("COMMAND", "LIST"), ("ACL", "CAT")])
    return {name.lower() for name in (*commands, *(f"@{each}" for each in categories), *client.config("*.*"))}


def try_modules(program: str, lines: Sequence[Sequence[str]], account: tuple[int, int]) -> set[str]:
    """Return the vocabulary of a server with only these lines. It has no port and no data, and runs as the account."""
    with tempfile.TemporaryDirectory(prefix="keyfleet-trial-", dir="/var/tmp") as name:
        directory = Path(name)
        socket, log = directory / "trial.sock", directory / "trial.log"
        where = "In a trial with these modules, the server"
        found: set[str] = set()

        def said() -> list[str]:
            return [without_arguments(text, lines) for text in log_tail(str(log))]

        def silent() -> str | None:
            if process.poll() is not None:
                raise KeyfleetError(
                    f"{where} did not start.{log_reason(said())} Check each path and its args, and that the module "
                    "was built for this server."
                )
            with contextlib.suppress(UnreachableError), reading_only(), Client(Login(unix_socket=str(socket))) as one:
                found.update(vocabulary(one))
                return None
            return "it does not answer"

        own = [["port", "0"], ["save", ""], ["unixsocket", str(socket)]]
        with _started(program, [*own, *lines], log, account) as process:
            wait_for(silent, where=where, expected="it to serve", seconds=_SECONDS, advice="", log=said)
    return found


@contextlib.contextmanager
def _started(
    program: str, lines: Sequence[Sequence[str]], log: Path, account: tuple[int, int]
) -> Iterator[subprocess.Popen[bytes]]:
    """The lines go to its standard input."""
    with log.open("wb") as output, tempfile.TemporaryFile(dir=log.parent) as configuration:
        configuration.write(encode("".join(f"{join_arguments(words)}\n" for words in lines)))
        configuration.seek(0)
        os.chown(log.parent, *account)
        with throwaway(
            [program, "-"],
            account,
            seconds=2 * _SECONDS,
            directory=log.parent,
            stdin=configuration,
            output=output,
            environment={},
        ) as process:
            yield process
