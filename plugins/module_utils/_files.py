"""Reading and atomically replacing files, and the versioned JSON documents that the collection stores."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import tempfile
from pathlib import Path
from typing import Any

from ._errors import KeyfleetError
from ._reading import parse_json, read_bounded


def read_bytes(path: Path) -> bytes | None:
    """Return a file's content, or None if there is no such file."""
    try:
        return read_bounded(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def write_atomically(
    path: Path,
    content: bytes,
    *,
    mode: int | None = None,
    owner: tuple[int, int] | None = None,
    expected: bytes | None = None,
) -> None:
    """Replace a file in one step that survives a crash.

    Without ``mode`` or ``owner`` (uid, gid) an existing file keeps its own, and a new one is private. A symlink is
    replaced, not followed: resolve the path first where it should be. With ``expected``, the write is refused if the
    file no longer holds that content.
    """
    with contextlib.suppress(FileNotFoundError):
        before = path.lstat()
        if stat.S_ISREG(before.st_mode):
            mode = stat.S_IMODE(before.st_mode) if mode is None else mode
            owner = owner or (before.st_uid, before.st_gid)
    try:
        _replace(path, content, 0o600 if mode is None else mode, owner, expected)
    except OSError as error:
        raise KeyfleetError(
            f"Cannot write {path}: {error.strerror}. Check the free space, and that this account may write in "
            f"{path.parent} (become may be needed); then run again."
        ) from None


def _replace(path: Path, content: bytes, mode: int, owner: tuple[int, int] | None, expected: bytes | None) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".tmp")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            if owner is not None:
                os.fchown(descriptor, *owner)
            os.fchmod(descriptor, mode)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        if expected is not None and read_bytes(path) != expected:
            raise KeyfleetError(f"{path} changed while it was being edited, so it was left alone. Run again.")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def read_document(path: Path, version: int, remedy: str) -> dict[str, Any] | None:
    """Return a stored JSON object of format ``version``, or None if absent. ``remedy`` is the advice for damage."""
    content = read_bytes(path)
    if content is None:
        return None
    try:
        document = parse_json(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise KeyfleetError(f"{path} is damaged: it is not a JSON object with a format number. {remedy}")
    if document["format"] != version:
        raise KeyfleetError(
            f"{path} has format {document['format']}, and this release reads format {version}. Upgrade keyfleet.valkey."
        )
    return document


def encode_document(document: dict[str, Any], version: int) -> bytes:
    """Return the stored form of a JSON object: stable, so that equal documents are equal bytes."""
    return (json.dumps({**document, "format": version}, indent=2, sort_keys=True) + "\n").encode()
