"""Reading and atomically replacing files, and the versioned JSON documents that the collection stores."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._errors import FormatError, KeyfleetError, remedy_for
from ._limits import FILE
from ._lock import discard, locked, temporary_for
from ._reading import parse_json, read_bounded

_LABEL = "security.selinux"


def read_bytes(path: Path) -> bytes | None:
    """Return a file's content, or None if there is no such file."""
    try:
        return read_bounded(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def label_of(path: Path) -> bytes | None:
    """Return a file's SELinux label, if it has one. The store may be on a system without extended attributes."""
    try:
        return os.getxattr(path, _LABEL) if hasattr(os, "getxattr") else None
    except OSError:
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

    Without ``mode`` or ``owner`` (uid, gid) an existing file keeps its own, and a new one is private. It keeps its
    SELinux label too. A symlink is replaced, not followed: resolve the path first where it should be. With
    ``expected``, the write is refused if the file no longer holds that content.
    """
    with staged(path, content, mode=mode, owner=owner):
        if expected is not None and read_bytes(path) != expected:
            raise KeyfleetError(f"{path} changed while it was being edited, so it was left alone. Run again.")


@contextlib.contextmanager
def staged(path: Path, content: bytes, *, mode: int | None, owner: tuple[int, int] | None) -> Iterator[None]:
    """Write a file's next content on entry, and put it in place on an exit without an error."""
    FILE.check(len(content), f"With this change, {path}")
    label = None
    with _replacing(path) as temporary:
        with contextlib.suppress(FileNotFoundError):
            before = path.lstat()
            if stat.S_ISREG(before.st_mode):
                mode = stat.S_IMODE(before.st_mode) if mode is None else mode
                owner = owner or (before.st_uid, before.st_gid)
                label = label_of(path)
        with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            if label:
                # Where a label cannot be set, as on a file system that has one for all, the directory's applies.
                with contextlib.suppress(OSError):
                    os.setxattr(file.fileno(), _LABEL, label)
            _set_access(file.fileno(), 0o600 if mode is None else mode, owner)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield


def link_atomically(path: Path, target: str) -> None:
    with _replacing(path) as temporary:
        temporary.symlink_to(target)


def make_directory(
    path: Path, mode: int, owner: tuple[int, int] | None = None, files: Mapping[str, bytes] | None = None
) -> None:
    """Make a missing directory appear whole, with its access and its first public files.

    A later run could not tell a half-made one from somebody else's. Missing parents let everybody pass, whatever the
    umask.
    """
    if path.is_dir():
        return
    make_directory(path.parent, 0o755)
    with locked(path.parent):
        if path.is_dir():
            return
        with _replacing(path) as temporary:
            temporary.mkdir(0o700)
            for name, content in (files or {}).items():
                write_atomically(temporary / name, content, mode=0o644, owner=owner)
            with _opened(temporary, os.O_NOFOLLOW) as descriptor:
                _set_access(descriptor, mode, owner)


def require_writable(path: Path) -> None:
    """Refuse now, rather than after the live change, a file that cannot be replaced."""
    directory = path.resolve().parent
    if not os.access(directory, os.W_OK | os.X_OK):
        cause = storage_fault(directory) or f"this account may not write in {directory}. Use become."
        raise KeyfleetError(f"Cannot replace {path}: {cause}")


def storage_fault(directory: Path) -> str | None:
    """Return the cause and its remedy, if a directory's file system is read-only or full."""
    try:
        status = os.statvfs(directory)
    except OSError:
        return None
    full = (status.f_blocks and not status.f_bavail) or (status.f_files and not status.f_favail)
    code = errno.EROFS if status.f_flag & os.ST_RDONLY else errno.ENOSPC if full else None
    return _cause(OSError(code, os.strerror(code))) if code else None


def unsaved_by_server(path: Path | None) -> str:
    """Return the sentences that follow a server's own failure to save. ``path`` is its file, if that is here."""
    fault = storage_fault(path.parent) if path else None
    return fault or "Its log has the cause; it needs free space, and the right to write in that file's directory."


def _cause(error: OSError) -> str:
    return f"{error.strerror}. {remedy_for(error)}"


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """Yield a free name. What is made under it takes the path's place."""
    temporary = temporary_for(path)
    try:
        with locked(path.parent):
            try:
                yield temporary
                temporary.replace(path)
            finally:
                discard(temporary)
            with _opened(path.parent) as descriptor:
                os.fsync(descriptor)
    except OSError as error:
        raise KeyfleetError(f"Cannot write {path}: {_cause(error)} Then run again.") from None


@contextlib.contextmanager
def _opened(directory: Path, flags: int = 0) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _set_access(descriptor: int, mode: int, owner: tuple[int, int] | None) -> None:
    if owner is not None:
        os.fchown(descriptor, *owner)
    os.fchmod(descriptor, mode)


def read_document(path: Path, version: int, remedy: str) -> dict[str, Any] | None:
    """Return a stored JSON object of a format up to ``version``, or None if absent. ``remedy`` is advice for damage."""
    content = read_bytes(path)
    if content is None:
        return None
    try:
        document = parse_json(content)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise KeyfleetError(f"{path} is damaged: it is not a JSON object with a format number. {remedy}")
    if not 1 <= document["format"] <= version:
        raise FormatError(
            f"{path} has format {document['format']}, and this release reads none after {version}. Upgrade "
            "keyfleet.valkey."
        )
    return document


def encode_document(document: dict[str, Any], version: int) -> bytes:
    """Return the stored form of a JSON object: stable, so that equal documents are equal bytes."""
    return (json.dumps({**document, "format": version}, indent=2, sort_keys=True) + "\n").encode()
