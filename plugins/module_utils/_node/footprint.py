"""Files and directories, created or fixed one at a time, with a list of the changes."""

from __future__ import annotations

import grp
import os
import pwd
import re
import stat
from pathlib import Path

from .._errors import KeyfleetError
from .._files import make_directory, read_bytes, write_atomically

_DATA = re.compile(r".*\.(rdb|aof)|nodes.*\.conf|appendonlydir|sentinel|lost\+found|\..*")


def look_up(owner: str, group: str) -> tuple[int, int] | None:
    """Return an account's uid and gid, or None if the user or the group does not exist."""
    try:
        return pwd.getpwnam(owner).pw_uid, grp.getgrnam(group).gr_gid
    except KeyError:
        return None


def is_out_of_reach(directory: Path, server: tuple[int, int]) -> bool:
    """Whether the server cannot write in a directory whose owner must stay, as it may be shared, like /var/log."""
    return directory.exists() and not may_write(directory, server) and "valkey" not in directory.name


def _holds_only_data(directory: Path) -> bool:
    """Whether a directory is empty but for Valkey's own files. One such as / or /var/lib never gets a new owner."""
    return not directory.exists() or all(_DATA.fullmatch(each.name) for each in directory.iterdir())


class Footprint:
    """``server`` is the account that Valkey runs as. In check mode nothing is written."""

    def __init__(self, server: tuple[int, int], check_mode: bool) -> None:
        self.server = server
        self.check_mode = check_mode
        self.changes: list[str] = []

    def own_directory(self, path: Path, mode: int) -> None:
        """Keep a directory for the account that runs the module."""
        if not _is_own(path, mode) and self.does(f"{'protect' if path.exists() else 'create'} {path}"):
            _make_directory(path, mode, (os.geteuid(), os.getegid()))

    def own_file(self, path: Path, text: str, mode: int) -> bool:
        """Keep a file for the account that runs the module. Return whether it differed."""
        if read_bytes(path) == text.encode() and _is_own(path, mode):
            return False
        if self.does(f"write {path}"):
            make_directory(path.parent, 0o755)
            write_atomically(path, text.encode(), mode=mode, owner=(os.geteuid(), os.getegid()))
        return True

    def no_file(self, path: Path) -> None:
        if path.exists() and self.does(f"delete {path}"):
            path.unlink()

    def server_directory(self, path: Path, *, dedicated: bool) -> None:
        """Let the server write in a directory. Only a ``dedicated`` one is taken over whatever its name."""
        if path.exists() and may_write(path, self.server):
            return
        if is_out_of_reach(path, self.server) and not (dedicated and _holds_only_data(path)):
            raise KeyfleetError(
                f"Valkey must write in {path}, but its account may not. Use a directory of its own, or grant that."
            )
        if self.does(f"{'hand over' if path.exists() else 'create'} {path}"):
            _make_directory(path, 0o750, self.server)

    def server_file(self, path: Path, initial: str | None) -> None:
        """Keep a file that holds secrets readable by the server and not by all. A missing one gets ``initial``."""
        if not path.exists():
            if initial is not None and self.does(f"create {path}"):
                write_atomically(path, initial.encode(), mode=0o640, owner=self.server)
            return
        if path.is_symlink() and path.lstat().st_uid == os.geteuid():
            self.server_file(path.parent / path.readlink(), None)
            return
        status = path.stat()
        readable = status.st_uid == self.server[0] or (status.st_gid == self.server[1] and status.st_mode & 0o040)
        if (status.st_mode & 0o007 or not readable) and self.does(f"protect {path}"):
            # The server's account could plant a link here, so nothing is handed to it through one of its own.
            if path.is_symlink() and not readable:
                raise KeyfleetError(f"Valkey's account cannot read the target of the link {path}. Grant that.")
            os.chown(path, *self.server, follow_symlinks=False)
            path.chmod(stat.S_IMODE(status.st_mode) & 0o770)

    def note(self, change: str) -> None:
        """List a change, once."""
        if change not in self.changes:
            self.changes.append(change)

    def does(self, change: str) -> bool:
        """List a change, and return whether to make it."""
        self.note(change)
        return not self.check_mode


def may_write(path: Path, account: tuple[int, int]) -> bool:
    status, needed = path.stat(), 0o7 if path.is_dir() else 0o2
    shift = 6 if status.st_uid == account[0] else 3 if status.st_gid == account[1] else 0
    return status.st_mode >> shift & needed == needed


def _is_own(path: Path, mode: int) -> bool:
    return path.exists() and (stat.S_IMODE(path.stat().st_mode), path.stat().st_uid) == (mode, os.geteuid())


def _make_directory(path: Path, mode: int, owner: tuple[int, int]) -> None:
    make_directory(path, mode, owner)
    os.chown(path, *owner)
    path.chmod(mode)
