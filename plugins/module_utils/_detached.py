"""Work that has to outlive the module's process."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable


def detach(work: Callable[[], None], kept: int) -> None:
    """Start the work in a grandchild that holds none of the task's files but ``kept``, or Ansible would wait for it.

    It must import nothing new: Ansible deletes the module's code when the task ends.
    """
    if child := os.fork():
        os.waitpid(child, 0)
        return
    with contextlib.suppress(BaseException):
        os.setsid()
        if not os.fork():
            # A collected object would close its descriptor, whose number is in use again by then.
            gc.disable()
            nothing = os.open(os.devnull, os.O_RDWR)
            for descriptor in range(3):
                os.dup2(nothing, descriptor)
            os.closerange(3, kept)
            os.closerange(kept + 1, os.sysconf("SC_OPEN_MAX"))
            work()
    os._exit(0)


def detach_until_ready(work: Callable[[Callable[[], None]], None]) -> bool:
    """Detach work that calls its argument once it is ready, and return whether it came that far."""
    reading, writing = os.pipe()

    def ready() -> None:
        os.write(writing, b".")
        os.close(writing)

    detach(lambda: work(ready), writing)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        return bool(pipe.read())
