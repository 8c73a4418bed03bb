"""Valkey's glob patterns as regular expressions. Pure."""

from __future__ import annotations

import functools
import re

_PART = re.compile(rb"\[(\^?)((?:\\.|[^\]]-.|[^\]])*)\]?|\\?(.)", re.DOTALL)
_MEMBER = re.compile(rb"\\(.)|(.)-(.)|(.)", re.DOTALL)


@functools.lru_cache(maxsize=4096)
def compile_glob(pattern: str) -> re.Pattern[bytes]:
    """Each piece between two stars takes its first match and keeps it, so that no name can make matching slow."""
    pieces = [b""]
    for part in _PART.finditer(pattern.encode(errors="surrogateescape")):
        if part[0] == b"*":
            pieces.append(b"")
        elif part[3] is None:
            pieces[-1] += _one_of(part[2], negated=bool(part[1]))
        else:
            pieces[-1] += b"." if part[0] == b"?" else re.escape(part[3])
    middle = b"".join(b"(?=(?P<p%d>.*?%s))(?P=p%d)" % (at, piece, at) for at, piece in enumerate(pieces[1:-1]))
    return re.compile(pieces[0] + middle + (b".*" + pieces[-1] if pieces[1:] else b""), re.DOTALL)


def _one_of(members: bytes, negated: bool) -> bytes:
    chosen: set[int] = set()
    for escaped, first, last, plain in _MEMBER.findall(members):
        ends = escaped + first + last + plain
        chosen.update(range(min(ends), max(ends) + 1))
    allowed = bytes(byte for byte in range(256) if (byte in chosen) != negated)
    return b"[%s]" % re.escape(allowed) if allowed else b"(?!)"
