"""One line of MONITOR. Pure."""

from __future__ import annotations

import re
from typing import NamedTuple

SOCKET = "socket"
"""Stands for the address of every client of the unix socket, which MONITOR does not tell apart."""

_HEAD = re.compile(rb'\+[0-9.]+ \[([0-9]+) (.*?)\] "')
_LONE_BACKSLASH = re.compile(rb"\\(?![nrtab]|x[0-9a-f]{2})")


class Line(NamedTuple):
    database: int
    origin: str | None
    """The client's address and port, SOCKET, or None for a command that a script has called."""
    words: list[bytes]


def parse_line(line: bytes, escapes: bool) -> Line | None:
    """Take a line without its ending. Return None if it is not MONITOR's.

    Unless the server ``escapes`` quotes and backslashes, a word that holds ``" "`` comes back as two.
    """
    head = _HEAD.match(line)
    if not head or not line.endswith(b'"'):
        return None
    body = line[head.end() : -1]
    if b"\\" in body:
        # With these two out of the way, every quote that is left is at the edge of a word.
        body = body.replace(b"\\\\", b"\\x5c").replace(b'\\"', b"\\x22") if escapes else body
        parts = _LONE_BACKSLASH.sub(rb"\\x5c", body).split(b'" "')
        words = [part.decode("unicode_escape").encode("latin-1") for part in parts]
    else:
        words = body.split(b'" "')
    origin = head[2].decode(errors="replace")
    return Line(int(head[1]), SOCKET if origin.startswith("unix:") else origin if ":" in origin else None, words)
