"""Running a server only to try something, as the account of the real one."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any


@contextlib.contextmanager
def throwaway(
    command: Sequence[str],
    account: tuple[int, int],
    *,
    seconds: int,
    directory: Path,
    stdin: IO[bytes] | int,
    output: IO[bytes],
    environment: Mapping[str, str],
) -> Iterator[subprocess.Popen[bytes]]:
    """It is killed at the end of the block. Should this module be killed first, timeout ends it after ``seconds``."""
    uid, gid = account
    identity: dict[str, Any] = {}
    if uid != os.geteuid():
        identity = {"user": uid, "group": gid, "extra_groups": os.getgrouplist(pwd.getpwuid(uid).pw_name, gid)}
    process = subprocess.Popen(
        ["timeout", "--signal=KILL", str(seconds), *command],
        stdin=stdin,
        stdout=output,
        stderr=output,
        cwd=directory,
        env={"PATH": os.defpath, **environment},
        start_new_session=True,
        **identity,
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def without_arguments(text: str, lines: Sequence[Sequence[str]]) -> str:
    """A module may log what it was given. Short words are no secrets, and would blank parts of others.

    Its message is then fit to show, and so loses the ``<name>`` for which ``log_reason`` would withhold it.
    """
    text = re.sub(r" <(\S+)> ", r" \1: ", text, count=1)
    for words in lines:
        for argument in (each for each in words[2 if words[0] == "loadmodule" else 1 :] if len(each) > 3):
            text = text.replace(argument, "<argument>")
    return text
