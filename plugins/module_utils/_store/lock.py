"""One writer at a time in a directory."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from .._errors import KeyfleetError


@contextlib.contextmanager
def locked(directory: Path, seconds: float = 60) -> Iterator[None]:
    """Hold a lock on the directory itself, which leaves no file behind and ends with the process."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        deadline = time.monotonic() + seconds
        while not _acquire(descriptor, directory):
            if time.monotonic() >= deadline:
                raise KeyfleetError(
                    f"{directory} is still locked by another run after {seconds:g} s. Let that one end, then run again."
                )
            time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def _acquire(descriptor: int, directory: Path) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise KeyfleetError(f"Cannot lock {directory}: {error.strerror}. Keep it on a local file system.") from None
    return True
