"""Running one of the host's own programs, such as its package manager. Needs only the standard library."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ._errors import KeyfleetError

_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")


@dataclass(frozen=True)
class Answer:
    output: str
    failure: str | None
    """If the program failed, its last words as a sentence that names it."""


def run_program(
    *command: str, timeout: float = 180, environment: Mapping[str, str] | None = None, directory: Path | None = None
) -> Answer:
    """The program answers in English, and is found in sbin whatever the account's PATH."""
    usual = {"LC_ALL": "C", "PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"}
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, **usual, **(environment or {})},
            cwd=directory,
            timeout=timeout,
            check=False,
        )
    except OSError as error:
        return Answer("", f"{command[0]} could not be run: {error.strerror}.")
    except subprocess.TimeoutExpired:
        return Answer("", f"{command[0]} did not finish within {timeout:g} s.")
    said = _LOGIN_IN_URL.sub("", " ".join(done.stderr.decode(errors="replace").splitlines()[-3:]))
    failure = f"{command[0]} failed: {said.strip(' .') or f'status {done.returncode}'}." if done.returncode else None
    return Answer(done.stdout.decode(errors="replace"), failure)


def require_success(answer: Answer) -> str:
    """Return the program's output."""
    if answer.failure:
        raise KeyfleetError(f"{answer.failure} Fix that, and run again.")
    return answer.output
