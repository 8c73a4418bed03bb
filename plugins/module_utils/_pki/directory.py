"""A directory of TLS files, edited so that check mode takes the same path and only skips the writes."""

from __future__ import annotations

import contextlib
import grp
import os
import pwd
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .._errors import KeyfleetError
from .._files import link_atomically, make_directory, read_bytes, staged
from .._limits import BUNDLE
from .._reading import read_bounded

_ANY = -1
_NOT_YET_CREATED = -2
# PEM, or base64 of DER or of PEM.
_CONTENT = re.compile(r"-----BEGIN|^\s*(M|LS0t)[A-Za-z0-9+/=\s]{60,}$")


@dataclass(frozen=True)
class Access:
    """Who owns the files; an id that was not asked for is left as it is."""

    uid: int = _ANY
    gid: int = _ANY

    @classmethod
    def look_up(cls, owner: str | None, group: str | None, check_mode: bool) -> Access:
        """In check mode an account may be missing, since the task that would create it has not run."""
        return cls(
            _find_id("owner", owner, lambda name: pwd.getpwnam(name).pw_uid, check_mode),
            _find_id("group", group, lambda name: grp.getgrnam(name).gr_gid, check_mode),
        )

    @property
    def shared(self) -> bool:
        return self.gid != _ANY

    @property
    def owner(self) -> tuple[int, int] | None:
        return None if self == Access() else (self.uid, self.gid)

    @property
    def directory_mode(self) -> int:
        return 0o750 if self.shared else 0o700

    def fits(self, status: os.stat_result, mode: int) -> bool:
        owned = self.uid in (_ANY, status.st_uid) and self.gid in (_ANY, status.st_gid)
        return owned and stat.S_IMODE(status.st_mode) == mode


def _find_id(option: str, name: str | None, find: Callable[[str], int], check_mode: bool) -> int:
    if name is None:
        return _ANY
    try:
        return int(name) if name.isdecimal() else find(name)
    except KeyError:
        if check_mode:
            return _NOT_YET_CREATED
        raise KeyfleetError(f"{option}: this host has no '{name}'. Create it first, or name another.") from None


class Directory:
    """``changes`` lists what was done, or with ``check_mode`` what would be."""

    def __init__(self, path: Path, access: Access, *, check_mode: bool) -> None:
        if path.exists() and not path.is_dir():
            raise KeyfleetError(f"{path} is not a directory. Name a directory for the certificate's files.")
        self.path = path
        self.access = access
        self.check_mode = check_mode
        self.changes: list[str] = []
        self._batch: contextlib.ExitStack | None = None

    def read(self, name: str) -> bytes | None:
        return read_bytes(self.path / name)

    def create(self, files: Mapping[str, bytes]) -> None:
        """Make the directory, with these public files, if it is missing."""
        if not self.path.is_dir() and self._proceed("create the directory"):
            make_directory(self.path, self.access.directory_mode, self.access.owner, files)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Replace no file until all are written, so that a full disk cannot part a key from its certificate."""
        try:
            with contextlib.ExitStack() as self._batch:
                yield
        finally:
            self._batch = None

    def protect(self) -> None:
        """Let only the owner, and the group if one was given, into the directory."""
        mode = self.access.directory_mode
        wrong = self.path.is_dir() and not self.access.fits(self.path.stat(), mode)
        if wrong and self._proceed("set the directory's permissions"):
            os.chown(self.path, self.access.uid, self.access.gid)
            self.path.chmod(mode)

    def put(self, name: str, content: bytes, mode: int) -> bool:
        """Make a regular file hold this content, and return whether it held anything else or was missing."""
        path = self.path / name
        differs = self.read(name) != content
        if not differs and not path.is_symlink() and self.access.fits(path.stat(), mode):
            return False
        if self._proceed(f"write {name}" if differs else f"set the permissions of {name}"):
            with contextlib.ExitStack() as alone:
                (self._batch or alone).enter_context(staged(path, content, mode=mode, owner=self.access.owner))
        return differs

    def link(self, name: str, target: str) -> None:
        path = self.path / name
        if not (path.is_symlink() and path.readlink() == Path(target)) and self._proceed(f"link {name} to {target}"):
            link_atomically(path, target)

    def remove(self, name: str) -> None:
        if os.path.lexists(self.path / name) and self._proceed(f"remove {name}"):
            (self.path / name).unlink()

    def _proceed(self, change: str) -> bool:
        self.changes.append(change)
        return not self.check_mode


def read_file(name: str, *, where: str) -> bytes:
    """Return the content of a file that an option names."""
    # Content that was given in place of a path may be a key, and so is not quoted.
    if _CONTENT.search(name):
        raise KeyfleetError(f"{where} must be the path of a file on this host here, and not its content.")
    path = Path(name).expanduser()
    if not path.is_file():
        raise KeyfleetError(f"{where}: there is no file {path} on this host. Check the path.")
    return read_bounded(path, BUNDLE)
