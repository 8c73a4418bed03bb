"""The words of a configuration line: splitting them as the server does, and quoting them so that it gets them back."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .._errors import KeyfleetError

_BARE_WORD = re.compile(r"\S[^ \t\r\n]*", re.ASCII)
_BLANKS = re.compile(rb"\s*")
_PIECE = re.compile(
    rb"""(?P<bare>[^ \t\r\n"']+) | "(?P<double>(?:\\.|[^"\\])*)" | '(?P<single>(?:\\'|\\(?!')|[^'\\])*)'""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|.)", re.DOTALL)
_CONTROLS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"a": b"\a"}
_NEEDS_NO_QUOTES = re.compile(r"[!#-&(-\[\]-~]+")
"""Printable ASCII without quotes and backslashes. Naming all that is left out would take milliseconds to compile."""


def encode(text: str) -> bytes:
    """Return the bytes that the server sees. Together with ``decode`` it preserves what is not UTF-8."""
    return text.encode("utf-8", "surrogateescape")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def split_arguments(line: str) -> list[str]:
    """Return a line's words. ``#`` is an ordinary character here: only a whole line can be a comment.

    Text that touches a closing quote joins the word, as in Valkey 9; older servers refuse such a line.
    """
    if '"' not in line and "'" not in line:
        return _BARE_WORD.findall(line)
    data = encode(line)
    words = []
    position = _skip_blanks(data, 0)
    while position < len(data):
        pieces = []
        while piece := _PIECE.match(data, position):
            pieces.append(_unquote(piece))
            position = piece.end()
        if data[position : position + 1] in (b'"', b"'"):
            raise KeyfleetError("A quote is never closed. Close it, or escape it inside double quotes.")
        words.append(decode(b"".join(pieces)))
        position = _skip_blanks(data, position)
    return words


def quote(word: str) -> str:
    """Return a form of the word that every version reads back unchanged."""
    if _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    return '"' + "".join(map(_escape, encode(word))) + '"'


def join_arguments(words: Iterable[str]) -> str:
    """Return the line that ``split_arguments`` turns into these words."""
    return " ".join(map(quote, words))


def _skip_blanks(data: bytes, position: int) -> int:
    blanks = _BLANKS.match(data, position)
    return blanks.end() if blanks else position


def _unquote(piece: re.Match[bytes]) -> bytes:
    if piece["double"] is not None:
        return _ESCAPE.sub(_unescape, piece["double"])
    if piece["single"] is not None:
        return piece["single"].replace(b"\\'", b"'")
    return piece["bare"]


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code[1:], 16)]) if len(code) == 3 else _CONTROLS.get(code, code)


def _escape(byte: int) -> str:
    if byte in b'"\\':
        return "\\" + chr(byte)
    return chr(byte) if 0x20 <= byte < 0x7F else f"\\x{byte:02x}"
