"""Reading what may be anything: a file of any kind and size, its lines, and JSON."""

from __future__ import annotations

import json
import os
import stat
from pathlib import Path
from typing import Any

from ._errors import KeyfleetError
from ._limits import FILE, JSON_DEPTH, LINE, LINES, Limit


def read_bounded(path: Path, limit: Limit = FILE) -> bytes:
    """Like ``Path.read_bytes``, but refuse a file that is too large, or that might never end or never answer."""
    if "\0" in str(path):
        raise KeyfleetError("The path of a file holds a NUL character. Look for one in the configuration; remove it.")
    status = path.stat()
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) or path.samefile(os.devnull)):
        raise KeyfleetError(f"{path} is a device, pipe or socket. Name a regular file.")
    limit.check(status.st_size, str(path))
    # It may have been replaced or have grown by now, and files in /proc tell no size.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        content = file.read(limit.most + 1) or b""
    limit.check(len(content), str(path))
    return content


def read_or_nothing(path: Path, limit: Limit = FILE) -> str:
    """Return a file's text within the same bounds; nothing if the system cannot give it."""
    try:
        return read_bounded(path, limit).decode(errors="replace")
    except OSError:
        return ""


def split_lines(content: bytes, where: str) -> list[bytes]:
    """Return a text's lines, if it is within the limits. Only a line feed ends one, as for the server."""
    FILE.check(len(content), where)
    LINES.check(count_lines(content), where)
    lines = content.removesuffix(b"\n").split(b"\n") if content else []
    longest = max(lines, key=len, default=b"")
    if len(longest) > LINE.most:
        LINE.check(len(longest), f"{where}, line {lines.index(longest) + 1}")
    return lines


def count_lines(content: bytes) -> int:
    return content.count(b"\n") + (content[-1:] not in (b"", b"\n"))


def parse_json(content: bytes) -> Any:
    """Like ``json.loads``, but raise ValueError for what could not be stored again or returned to Ansible."""
    document = json.loads(content)
    level = [document]
    for _depth in range(JSON_DEPTH.most):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                inner += [*value, *value.values()]
            elif isinstance(value, list):
                inner += value
        level = inner
    if any(isinstance(value, (dict, list)) for value in level):
        raise ValueError
    # Half a surrogate pair, NaN and infinity get past the parser.
    json.dumps(document, ensure_ascii=False, allow_nan=False).encode()
    return document
