"""An application's directory, in which all files change in one step.

Each file is a link into ``current``, which is itself a link to a numbered directory that is never changed.
"""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .._errors import KeyfleetError
from .._files import encode_document, link_atomically, make_directory, read_bytes, write_atomically
from .._pki.directory import Access

NAMES = ("ca.crt", "client.crt", "client.key", "password", "valkey.env", "valkey.json")

_FORMAT = 1
_GRACE_SECONDS = 0.5
_PUBLIC = ("ca.crt", "client.crt")


@dataclass(frozen=True)
class Place:
    path: Path

    @property
    def home(self) -> Path:
        """It stays root's, so that the application cannot steer what root writes."""
        return self.path / ".keyfleet"

    @property
    def workshop(self) -> Path:
        """Where the key is made and waits for its certificate."""
        return self.home / "tls"

    @property
    def restart_mark(self) -> Path:
        """It exists from before the files change until the application has been restarted."""
        return self.home / "restart.json"

    @property
    def _current(self) -> Path:
        return self.path / "current"

    def require_own(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise KeyfleetError(f"{self.path} is not a directory. Name a directory for the application's files.")
        if os.path.lexists(self.home):
            status = self.home.lstat()
            if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid():
                raise KeyfleetError(f"{self.home} is a link, or belongs to another account. Delete it, and run again.")
        if os.path.lexists(self._current) and not self._is_own_link(self._current):
            raise KeyfleetError(f"{self._current} is in the way. Give the Valkey files a directory of their own.")
        present = [] if self._current.exists() else [name for name in NAMES if os.path.lexists(self.path / name)]
        from_issue_client = NAMES[:3] if "client.crt" in present else ()
        if foreign := [name for name in present if name not in from_issue_client]:
            raise KeyfleetError(f"{self.path / foreign[0]} would be replaced. Move it away, or choose another path.")

    def differences(self, files: Mapping[str, bytes], access: Access, private: int) -> list[str]:
        """Return the names of the files that are not as they should be."""

        def fits(name: str) -> bool:
            path = self.path / name
            if name not in files:
                return not self._is_linked(name)
            if not self._is_linked(name) or read_bytes(path) != files[name]:
                return False
            return access.fits(path.stat(), _mode(name, private))

        return [name for name in NAMES if not fits(name)]

    def publish(self, files: Mapping[str, bytes], access: Access, private: int, restarts: bool) -> None:
        if not self._current.exists():
            self._take_over_plain_files()
        after = self._new_generation()
        for name, content in files.items():
            write_atomically(after / name, content, mode=_mode(name, private), owner=access.owner)
        if restarts:
            write_atomically(self.restart_mark, encode_document({}, _FORMAT))
        for name in (name for name in files if not self._is_linked(name)):
            link_atomically(self.path / name, f"{self._current.name}/{name}")
        self._make_current(after)
        for name in (name for name in NAMES if name not in files and self._is_linked(name)):
            (self.path / name).unlink()

    def prune(self) -> None:
        """Delete the earlier sets, whose keys may still be valid."""
        earlier = [each for each in self._generations() if each.name != self._current.resolve().name]
        if any(any(each.iterdir()) for each in earlier):
            # A reader may have just followed the link to one.
            time.sleep(_GRACE_SECONDS)
        for each in earlier:
            shutil.rmtree(each)

    def _take_over_plain_files(self) -> None:
        """Files from issue_client become links one by one, so at first those must lead to the same contents."""
        first = self._new_generation()
        for name in NAMES:
            if (path := self.path / name).is_file() and not path.is_symlink():
                os.link(path, first / name, follow_symlinks=False)
        self._make_current(first)

    def _generations(self) -> list[Path]:
        return [path for path in self.home.iterdir() if path.name.isdecimal()]

    def _new_generation(self) -> Path:
        path = self.home / str(max((int(each.name) for each in self._generations()), default=-1) + 1)
        make_directory(path, 0o755)
        return path

    def _make_current(self, generation: Path) -> None:
        link_atomically(self._current, str(generation.relative_to(self.path)))

    def _is_own_link(self, path: Path) -> bool:
        return path.is_symlink() and path.readlink().parent == Path(self.home.name)

    def _is_linked(self, name: str) -> bool:
        path = self.path / name
        return path.is_symlink() and path.readlink() == Path(self._current.name, name)


def _mode(name: str, private: int) -> int:
    return 0o644 if name in _PUBLIC else private
