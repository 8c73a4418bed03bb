"""Files of any size: room for them, their checksums, and the directory in which they wait for a transfer."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from .._errors import KeyfleetError, remedy_for
from .._lock import discard

_CHUNK = 2**20
_MOST_RESERVE = 256 * 2**20


def staging_path(parent: str, user: str, run: str) -> Path:
    """Return where one run keeps its files. ``user`` is the path of what they are for: an instance, or backups."""
    return Path(parent, f"keyfleet-{hashlib.sha256(os.fsencode(user)).hexdigest()[:12]}-{run}")


def make_staging(path: Path) -> None:
    """Make the directory, and delete those that earlier runs have left.

    Ansible transfers files without become. So everybody may pass through it, and each file is private to its owner.
    """
    if not path.parent.is_dir():
        raise KeyfleetError(f"There is no directory {path.parent}. Create it, or correct valkey_backup_staging_dir.")
    for other in path.parent.glob(f"{path.name.rpartition('-')[0]}-*"):
        if other.lstat().st_uid == os.geteuid():
            discard(other)
    path.mkdir(0o700)
    path.chmod(0o711)


def require_room(directory: Path, size: int = 0) -> None:
    """Leave a twentieth of the file system free, or 256 MiB, since a server on it refuses writes once it is full."""
    usage = shutil.disk_usage(directory)
    reserve = min(usage.total // 20, _MOST_RESERVE)
    if usage.total and usage.free < size + reserve:
        needed = f"{spell_size(size)} and " if size else "the snapshot and "
        raise KeyfleetError(
            f"There is no room in {directory} for {needed}a reserve of {spell_size(reserve)}: {spell_size(usage.free)} "
            "is free. Free some space on its file system, then run again."
        )


@contextlib.contextmanager
def created(path: Path, owner: tuple[int, int] | None = None) -> Iterator[BinaryIO]:
    """Yield a new private file, which is on the disk afterwards; or gone, after an error."""
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            if owner:
                os.fchown(file.fileno(), *owner)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except BaseException as error:
        discard(path)
        if isinstance(error, OSError):
            raise KeyfleetError(f"Cannot write {path}: {error.strerror}. {remedy_for(error)} Then run again.") from None
        raise


def make_empty(path: Path, size: int) -> None:
    """Make the file that a transfer of that size is about to fill."""
    require_room(path.parent, size)
    path.touch(0o600, exist_ok=False)


def copy(source: Path, target: Path, owner: tuple[int, int] | None = None) -> None:
    require_room(target.parent, source.stat().st_size)
    with source.open("rb") as reading, created(target, owner) as writing:
        shutil.copyfileobj(reading, writing, _CHUNK)


def checksum(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def damage(path: Path, size: int, sha256: str) -> str | None:
    """Return how a file differs from what it should be, as words that follow its name."""
    if not path.is_file():
        return "is missing"
    if (found := path.stat().st_size) != size:
        return f"has {found:,} bytes instead of {size:,}"
    return None if checksum(path) == sha256 else "does not have the checksum that it had when it was made"


def sync(path: Path) -> None:
    """Put a file, or a directory's entries, on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def spell_size(size: int) -> str:
    unit, power = next(((unit, power) for unit, power in (("GiB", 30), ("MiB", 20)) if size >> power), ("KiB", 10))
    return f"{size / 2**power:.1f} {unit}"
