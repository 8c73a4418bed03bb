"""Validating lines that no running server can check: in a throwaway process, or else against the catalogue."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping, Sequence

from .._errors import KeyfleetError, did_you_mean
from .._servers import DIRECTIVE_NOTES
from .catalogue import CHOICES, KNOWN, SEVERAL_WORDS
from .document import Document, Edit
from .names import canonical, is_secret
from .syntax import decode, encode, join_arguments

_LAST_LINE = ["end-of-keyfleet-check"]
_ERROR = re.compile(r"at line (\d+)\n>>> '.*'\n(.*)")
# Includes are expanded already, Sentinel's lines need its mode, and the other two act on the file system when parsed.
_LEFT_OUT = ("include", "sentinel", "dir", "logfile")

Line = tuple[str, Sequence[str]]
"""Where a line comes from, for messages, and its words."""


def declared_lines(edits: Sequence[Edit]) -> list[Line]:
    return [("The declared settings", words) for edit in edits for words in edit.lines]


def stored_lines(document: Document) -> list[Line]:
    return [(entry.where, [entry.name, *entry.arguments]) for entry in document.entries]


def require_parses(executable: str, lines: Sequence[Line], timeout: float) -> None:
    """Refuse the first line that this build of the server would not start with.

    The lines go to its standard input, so no secret reaches a disk or a process list. The last one is always wrong,
    so the process ends before it opens a port or a file.
    """
    lines = [line for line in lines if line[1][0] not in _LEFT_OUT]
    if not lines:
        return
    text = "".join(join_arguments(words) + "\n" for words in [*(line[1] for line in lines), _LAST_LINE])
    try:
        ended = subprocess.run([executable, "-"], input=encode(text), capture_output=True, timeout=timeout, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = error.strerror if isinstance(error, OSError) else f"no answer within {timeout:g} s"
        raise KeyfleetError(f"Cannot run executable {executable}: {reason}. Give the path of valkey-server.") from None
    found = _ERROR.search(decode(ended.stderr))
    if not found:
        raise KeyfleetError(f"executable {executable} did not answer as valkey-server does. Give that program's path.")
    if int(found[1]) <= len(lines):
        where, words = lines[int(found[1]) - 1]
        raise KeyfleetError(f"{where}: {_explain(executable, canonical(words[0]), found[2])}")


def require_known(values: Mapping[str, str]) -> None:
    """Refuse what no known version takes, since there is nobody to ask and a wrong line stops the next start."""
    advice = "If this server is newer than the collection, set executable so that it can be asked."
    for name, value in values.items():
        if name not in KNOWN and "." not in name:
            raise KeyfleetError(f"'{name}' is not a known directive.{did_you_mean(name, KNOWN)} {advice}")
        words = value.lower().split(" ") if name in SEVERAL_WORDS else [value.lower()]
        if name in CHOICES and not CHOICES[name].issuperset(words):
            choices = ", ".join(sorted(CHOICES[name]))
            raise KeyfleetError(f"The value of '{name}' is not valid. It takes one of {choices}. {advice}")


def _explain(executable: str, name: str, reason: str) -> str:
    if reason.startswith("Bad directive") and name not in KNOWN:
        return f"{executable} has no directive '{name}'.{did_you_mean(name, KNOWN)} Correct or remove it."
    # The reason may quote an argument.
    detail = "" if name == "user" or is_secret(name) else f" ({reason.rstrip('.')})"
    return (
        f"{executable} would not start with this '{name}'{detail}.{DIRECTIVE_NOTES.get(name, '')} Correct or remove it."
    )
