"""Waits that end, saying where, what was expected, what was seen, and what the server logged."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from pathlib import Path

from ._errors import KeyfleetError

MORE_TIME = "Run again once it has finished, or allow more time; the playbooks wait for valkey_fleet_timeout."

_TAIL_BYTES = 65536
_TROUBLE = re.compile(r" # |error|fail|fatal|denied|refused|unable|can't|cannot|status=|^>>> ", re.IGNORECASE)
_NOISE = re.compile(r"overcommit|transparent huge|TCP backlog|ready to exit|requested shutdown", re.IGNORECASE)
_PREFIX = re.compile(r"^\d+:[A-Z] .{20,32}? [#*.-] ")

PROGRESS_SECONDS = 15.0
ALREADY_WAITED: ContextVar[float | None] = ContextVar("already_waited", default=None)
"""Set by valkey_apply, whose caller can print progress and call again. Then a long wait is made in parts."""


class StillWaitingError(Exception):
    """A part of a long wait is over. The same call goes on with it, if it is given ``resume`` as well."""

    def __init__(self, progress: str, waited: float) -> None:
        super().__init__(progress)
        self.waited = waited
        self.resume: dict[str, str | None] = {}


def wait_for(
    obstacle: Callable[[], str | None],
    *,
    where: str,
    expected: str,
    seconds: float,
    advice: str,
    log: Callable[[], Iterable[str]],
    resumable: bool = False,
) -> None:
    """Poll until ``obstacle`` returns None; until then it returns what it sees. ``log`` gives the log's last lines.

    A wait is ``resumable`` if calling the module again does nothing but go on waiting.
    """
    earlier = ALREADY_WAITED.get() if resumable else None
    start = time.monotonic() - (earlier or 0)
    while (seen := obstacle()) is not None:
        waited = time.monotonic() - start
        if waited >= seconds:
            raise KeyfleetError(
                f"{where}: waited {seconds:g} s for {expected}, but {seen.rstrip('.')}.{log_reason(log())} {advice}"
            )
        if earlier is not None and waited >= earlier + PROGRESS_SECONDS:
            progress = f"waited {waited:.0f} of at most {seconds:g} s for {expected}; {seen.rstrip('.')}."
            raise StillWaitingError(f"{where}: {progress}", waited)
        time.sleep(0.1)


def log_tail(path: str | None) -> list[str]:
    """Return the last lines of a log file; none if it cannot be read."""
    try:
        with Path(path or os.devnull).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return file.read().decode(errors="replace").splitlines()[-60:]
    except OSError:
        return []


def log_reason(lines: Iterable[str]) -> str:
    """Return a sentence, with its leading space, that quotes the last distinct complaints; or nothing."""
    complaints = [_redact(line) for line in lines if _TROUBLE.search(line) and not _NOISE.search(line)]
    latest = list(dict.fromkeys(reversed(complaints)))[:4]
    return f" Its log says: {' | '.join(reversed(latest))}" if latest else ""


def _redact(line: str) -> str:
    """The server quotes a line or an ACL rule that it cannot parse, with whatever secret that holds.

    A module's messages begin with its ``<name>``, and may quote its arguments.
    """
    line = re.sub(r"(>>> '\S+).*", r"\1 ...'", _PREFIX.sub("", line))
    line = re.sub(r"^<(\S+)> .*", r"(a message of the module \1, which is not shown here)", line)
    line = re.sub(r"(?i)(operation|declaration|modifier) '.*'", r"\1 '...'", line)
    return re.sub(r"[0-9a-fA-F]{64}", "<hash>", line).strip()
