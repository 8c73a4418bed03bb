"""The programs that work on a snapshot: the server's own checker, and age. Each reads it as a stream."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._node.footprint import look_up
from .disk import created, require_room

_AGE = "age"


@dataclass(frozen=True)
class Contents:
    keys: int
    databases: int
    """One more than the number of the last that has keys."""


@dataclass(frozen=True)
class Programs:
    checker: str
    """The path of valkey-check-rdb."""
    owner: str
    group: str
    seconds: float

    @property
    def account(self) -> tuple[int, int]:
        """The server's."""
        if not (account := look_up(self.owner, self.group)):
            raise KeyfleetError(f"There is no account {self.owner} with the group {self.group}. Run site.")
        return account

    def require(self, age: bool) -> None:
        if not os.access(self.checker, os.X_OK):
            raise KeyfleetError(
                f"There is no {self.checker} to check a snapshot with. Make it a link to the server's program."
            )
        if age and not shutil.which(_AGE):
            raise KeyfleetError("An encrypted backup needs the program age on this host. Install the package age.")

    def check(self, path: Path, remedy: str) -> Contents:
        """Have the server's loader decode every value, one at a time. That runs as the server's account."""
        user, group = self.account
        unprivileged = {"user": user, "group": group, "extra_groups": []} if os.geteuid() == 0 else {}
        done = self._run([self.checker, str(path)], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **unprivileged)
        output = done.stdout.decode(errors="replace")
        counts = re.findall(r"^\[info\] (\d+) keys read$", output, re.MULTILINE)
        if done.returncode or not counts:
            # The lines after this one name a key.
            said = re.search(r"^--- RDB ERROR DETECTED ---\n\[offset \d+\] (.*)", output, re.MULTILINE)
            reason = said[1].rstrip(".") if said else f"status {done.returncode}"
            raise KeyfleetError(f"The snapshot does not load: {self.checker} reports '{reason}'. {remedy}")
        selected = re.findall(r"^\[offset \d+\] Selecting DB ID (\d+)$", output, re.MULTILINE)
        return Contents(int(counts[-1]), max(map(int, selected), default=0) + 1)

    def encrypt(self, source: Path, target: Path, recipients: Sequence[str]) -> None:
        require_room(target.parent, source.stat().st_size)
        command = [_AGE, "--encrypt", *(f"--recipient={each}" for each in recipients)]
        with source.open("rb") as reading, created(target) as writing:
            done = self._run(command, stdin=reading, stdout=writing)
            if done.returncode:
                require_room(target.parent)
                said = done.stderr.decode(errors="replace").partition("\n")[0].rstrip(".")
                raise KeyfleetError(f"age could not encrypt: {said}. Check valkey_backup_recipients.")

    def decrypt(self, source: Path, target: Path, identity: str) -> None:
        """The identity goes to age's standard input, so it is in no file and no process list."""
        require_room(target.parent, source.stat().st_size)
        command = [_AGE, "--decrypt", "--identity=-", str(source)]
        with created(target, self.account) as writing:
            # What age says of a bad identity may quote it.
            if self._run(command, input=f"{identity}\n".encode(), stdout=writing).returncode:
                require_room(target.parent)
                raise KeyfleetError(
                    "age cannot decrypt the snapshot. Set valkey_backup_identity to the identity of one of the "
                    "recipients in backup.json."
                )

    def _run(self, command: Sequence[str], **options: Any) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(command, stderr=subprocess.PIPE, timeout=self.seconds, check=False, **options)
        except subprocess.TimeoutExpired:
            raise KeyfleetError(
                f"{command[0]} did not finish within {self.seconds:g} s. Raise valkey_fleet_timeout, and run again."
            ) from None


PROGRAMS_SPEC: dict[str, Any] = {
    "type": "dict",
    "options": {"checker": {"type": "path"}, "owner": {}, "group": {}, "seconds": {"type": "float"}},
}
