"""One writer at a time in a directory.

Every write takes the lock, so a temporary file that its next holder finds is that of a run that was killed.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from ._errors import KeyfleetError

_TEMPORARY = ".{}.keyfleet.tmp"
_HELD: ContextVar[tuple[Path, ...]] = ContextVar("held", default=())


def temporary_for(path: Path) -> Path:
    """Return the name under which the holder of the lock prepares a path."""
    return path.with_name(_TEMPORARY.format(path.name))


@contextlib.contextmanager
def locked(directory: Path, seconds: float = 60) -> Iterator[None]:
    """Hold a lock on the directory itself, which leaves no file behind and ends with the process. It may be nested."""
    real = directory.resolve()
    if real in _HELD.get():
        yield
        return
    with contextlib.ExitStack() as cleanup:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        cleanup.callback(os.close, descriptor)
        deadline = time.monotonic() + seconds
        while not _acquire(descriptor, directory):
            if time.monotonic() >= deadline:
                raise KeyfleetError(
                    f"{directory} is still locked by another run after {seconds:g} s. Let that one end, then run again."
                )
            time.sleep(0.05)
        cleanup.callback(_HELD.reset, _HELD.set((*_HELD.get(), real)))
        for leftover in directory.glob(_TEMPORARY.format("*")):
            discard(leftover)
        yield


def editing(directory: Path | None, check_mode: bool) -> contextlib.AbstractContextManager[None]:
    """Hold the lock from the first read to the last write, unless this run cannot write there."""
    if check_mode or directory is None or not (directory.is_dir() and os.access(directory, os.R_OK | os.W_OK)):
        return contextlib.nullcontext()
    return locked(directory)


def editing_file(path: str | Path, check_mode: bool) -> contextlib.AbstractContextManager[None]:
    """A server is locked by locking the real directory of its configuration file."""
    return editing(Path(path).resolve().parent, check_mode)


def discard(temporary: Path) -> None:
    """What cannot be deleted now is left to the next holder."""
    with contextlib.suppress(OSError):
        if temporary.is_dir() and not temporary.is_symlink():
            shutil.rmtree(temporary)
        elif os.path.lexists(temporary):
            temporary.unlink()


def _acquire(descriptor: int, directory: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise KeyfleetError(f"Cannot lock {directory}: {error.strerror}. Keep it on a local file system.") from None
    return True
