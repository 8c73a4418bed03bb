"""The errors that users see. Private to the collection, like everything in module_utils."""

from __future__ import annotations

import difflib
import errno
from collections.abc import Iterable
from typing import Any


class KeyfleetError(Exception):
    """A failure whose text says what was wrong, where, and what to do, and holds no secret.

    Keyword arguments join the failed task's result, for example ``changed=True`` after a partial change.
    """

    def __init__(self, message: str, **result: Any) -> None:
        super().__init__(message)
        self.result = result


class UnknownNameError(KeyfleetError):
    """A server lacks a command, an @category or a directive. A module that it has yet to load may bring that."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class CutoverError(KeyfleetError):
    """A user would lose all its passwords at once."""


class UnreachableError(KeyfleetError):
    """No conversation with the server was possible."""


class BusyError(UnreachableError):
    """The server runs, but cannot take a command now. Stopping it is not the right fix."""


class FullError(BusyError):
    """The server has as many connections as ``maxclients`` allows."""


class NotListeningError(UnreachableError):
    """Nothing listens at the address, so the server is stopped or elsewhere."""


class FilelessError(NotListeningError):
    """What answers in the server's place has no configuration file."""

    def __init__(self, address: str) -> None:
        super().__init__(
            f"The server at {address} was started without a configuration file, so no change would last. Put its "
            "settings in one, and restart it with that."
        )


class FormatError(KeyfleetError):
    """A stored file is of a format that this release does not read."""


class LoginError(KeyfleetError):
    """The server refused the credentials, or asked for some."""


class ReplyError(KeyfleetError):
    """The server answered a command with an error. ``reply`` is its text, with secrets removed."""

    def __init__(self, message: str, reply: str) -> None:
        super().__init__(message)
        self.reply = reply


def remedy_for(error: OSError) -> str:
    """Return what to do about an error of the file system, as a sentence."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "Free some space on its file system."
    if error.errno == errno.EROFS:
        return "Mount its file system for writing."
    return "Use become, or fix the permissions." if isinstance(error, PermissionError) else "Fix that."


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Return the known word that ``word`` is most likely a misspelling of."""
    return next(iter(difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=cutoff)), None)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a suggestion to append to a message, with its leading space, or nothing."""
    match = closest(word, known)
    return f" Did you mean '{match}'?" if match else ""
