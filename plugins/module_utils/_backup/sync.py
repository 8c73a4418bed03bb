"""Receiving a snapshot as a replica does, piece by piece.

``valkey-cli --rdb`` names no version, so Valkey 9.1 gives it the old format, and fails at a key that needs the new.
"""

from __future__ import annotations

import contextlib
import io
from collections.abc import Generator, Iterator

from .._errors import KeyfleetError
from .._login import Login
from .._servers import Release, dotted
from .._wire import BrokenError, RejectedError, connect, pack, read_reply

_CHUNK = 2**20
_MARKED = b"$EOF:"


class SyncError(KeyfleetError):
    """Its text is the reason, as words that follow a colon."""


def receive(login: Login, release: Release, seconds: float) -> Generator[bytes, None, None]:
    """Yield the snapshot. While the server prepares it, empty pieces show that it is alive."""
    greetings = [
        ("AUTH", login.user or "default", login.read_password() or ""),
        ("REPLCONF", "capa", "eof"),
        ("REPLCONF", "rdb-only", "1"),
        # No such port exists. With the default of 0, Sentinel would list this connection as a replica for good.
        ("REPLCONF", "listening-port", "65536"),
        # Servers before Valkey 8 refuse this, and do not need it.
        ("REPLCONF", "version", dotted(release.numbers[:3])),
    ]
    try:
        with connect(login) as connection, contextlib.closing(connection.makefile("rb")) as stream:
            connection.settimeout(seconds)
            for command in greetings:
                connection.sendall(pack(command))
                read_reply(stream)
            connection.sendall(pack(["SYNC"]))
            yield from read_snapshot(stream)
    except (OSError, BrokenError, RejectedError, ValueError) as error:
        raise SyncError(f"the connection failed ({getattr(error, 'strerror', None) or 'no answer'})") from None


def read_snapshot(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """A server with a file gives its length first. One without gives a mark, which comes again after the last byte."""
    while (header := stream.readline(1024)) == b"\n":
        yield b""
    if not header.endswith(b"\r\n"):
        raise SyncError("it closed the connection")
    if not header.startswith(b"$"):
        raise SyncError(header[1:].decode(errors="replace").strip(" .\r\n"))
    if header.startswith(_MARKED):
        mark, held = header[len(_MARKED) :].strip(), b""
        while held != mark:
            data = held + _read(stream, _CHUNK)
            held = data[-len(mark) :]
            yield data[: -len(mark)]
        return
    left = int(header[1:])
    while left > 0:
        data = _read(stream, min(left, _CHUNK))
        left -= len(data)
        yield data


def _read(stream: io.BufferedIOBase, most: int) -> bytes:
    if not (data := stream.read1(most)):
        raise SyncError("it closed the connection half way")
    return data
