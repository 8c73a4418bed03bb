"""The call ``backup_directory``: the directory of backups on valkey_output_host, one ``step`` at a time.

A backup is put together under a hidden name, and gets its own only when it is whole.
"""

from __future__ import annotations

import contextlib
import grp
import json
import os
import pwd
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .._errors import KeyfleetError
from .._files import make_directory, require_writable, write_atomically
from .._lock import discard
from . import disk
from .manifest import ANOTHER, MANIFEST_FILE, Manifest, is_backup_name, read_manifest

SPEC: dict[str, Any] = {
    "step": {"required": True},
    "path": {"type": "path", "required": True},
    "fleet": {"required": True},
    "staging": {"type": "path"},
    "owner": {},
    "group": {},
    "gitignore": {"type": "bool", "default": False},
    "file": {},
    "size": {"type": "int", "default": 0},
    "sha256": {},
    "manifest": {"type": "json"},
    "keep": {"type": "int"},
}

_PARTIAL = ".partial"
_MOST_LISTED = 10
_AS_IT_IS = (-1, -1)


@dataclass(frozen=True)
class Opened:
    path: str
    transfers: str
    """The directory that Ansible's connection puts files into, or takes them from."""
    manifest: Manifest | None = None


@dataclass(frozen=True)
class Committed:
    deleted: list[str]


@dataclass(frozen=True)
class _Backup:
    path: Path
    fleet: str
    staging: Path | None
    """Under become, the account that Ansible logs in as cannot reach ``path``. Files then pass through here."""
    account: tuple[int, int]
    """The uid and gid of the backups."""

    @property
    def partial(self) -> Path:
        return self.path.with_name(f".{self.path.name}{_PARTIAL}")

    @property
    def inbox(self) -> Path:
        return self.staging or self.partial

    def open(self, gitignore: bool, check_mode: bool) -> Opened:
        home = self.path.parent
        if check_mode:
            require_writable(next(each for each in self.path.parents if each.is_dir()) / "file")
            return Opened(str(self.path), str(self.inbox))
        if not home.is_dir():
            make_directory(home, 0o700, files={".gitignore": b"*\n"} if gitignore else None)
            self._give_away(home)
        for left in home.glob(f".*{_PARTIAL}"):
            if is_backup_name(left.name[1:].removesuffix(_PARTIAL), self.fleet):
                discard(left)
        self.partial.mkdir(0o700)
        if self.staging:
            disk.make_staging(self.staging)
        return Opened(str(self.path), str(self.inbox))

    def collect(self, file: str, size: int, sha256: str) -> None:
        """Take in a file that has been transferred, if it is what the node made."""
        arrived, kept = self.inbox / arriving(file), self.partial / file
        if fault := disk.damage(arrived, size, sha256):
            raise KeyfleetError(f"After its transfer, {arrived} {fault}. See that its disk has room, and run again.")
        if self.staging:
            disk.copy(arrived, kept)
            arrived.unlink()
        else:
            arrived.chmod(0o600)
            disk.sync(arrived)
            arrived.rename(kept)

    def commit(self, manifest: Manifest, keep: int | None) -> Committed:
        """Without ``keep``, no earlier backup is deleted."""
        if missing := [each.file for each in manifest.shards if not (self.partial / each.file).is_file()]:
            raise KeyfleetError(f"{self.partial} lacks {missing[0]}. Run one backup of this fleet at a time.")
        write_atomically(self.partial / MANIFEST_FILE, manifest.encode())
        for path in (*self.partial.iterdir(), self.partial):
            self._give_away(path)
        self.partial.rename(self.path)
        disk.sync(self.path.parent)
        self.clear()
        earlier = [name for name in reversed(self._names(self.path.parent)) if name != self.path.name]
        surplus = [] if keep is None else earlier[keep:]
        for name in surplus:
            # The new backup stands, whatever becomes of the old ones.
            with contextlib.suppress(OSError):
                discard(self.path.with_name(name).rename(self.path.with_name(f".{name}{_PARTIAL}")))
        return Committed([name for name in surplus if not self.path.with_name(name).exists()])

    def clear(self) -> None:
        for path in filter(None, (self.staging, self.partial)):
            discard(path)

    def verify(self) -> Opened:
        """Read the manifest, and every byte of every file."""
        if (manifest := read_manifest(self.path)) is None:
            names = self._names(self.path) or self._names(self.path.parent)
            there = f" The newest there are {', '.join(reversed(names[-_MOST_LISTED:]))}." if names else ""
            raise KeyfleetError(
                f"Nothing was changed. {self.path} is no backup: it has no {MANIFEST_FILE}. Set valkey_backup_from to "
                f"a backup's name or directory.{there}"
            )
        for shard in manifest.shards:
            if fault := disk.damage(self.path / shard.file, shard.size, shard.sha256):
                raise KeyfleetError(f"Nothing was changed. {self.path / shard.file} {fault}. {ANOTHER}")
        return Opened(str(self.path), str(self.staging or self.path), manifest)

    def offer(self, file: str) -> None:
        """Put a file where Ansible's connection can take it."""
        if self.staging:
            disk.make_staging(self.staging)
            disk.copy(self.path / file, self.staging / file)

    def _names(self, directory: Path) -> list[str]:
        """Return this fleet's backups, the oldest first."""
        found = (path.parent.name for path in directory.glob(f"*/{MANIFEST_FILE}") if not path.parent.is_symlink())
        return sorted(name for name in found if is_backup_name(name, self.fleet))

    def _give_away(self, path: Path) -> None:
        if self.account != _AS_IT_IS:
            os.chown(path, *self.account)


def _account(owner: str | None, group: str | None) -> tuple[int, int]:
    try:
        return pwd.getpwnam(owner).pw_uid if owner else -1, grp.getgrnam(group).gr_gid if group else -1
    except KeyError:
        raise KeyfleetError("valkey_output_owner or valkey_output_group does not exist here. Correct it.") from None


def arriving(file: str) -> str:
    """Return a file's name until it has been checked."""
    return f"{file}.new"


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Only ``open`` and ``verify`` are called in check mode."""
    staging = Path(params["staging"]) if params["staging"] else None
    backup = _Backup(Path(params["path"]), params["fleet"], staging, _account(params["owner"], params["group"]))
    file, size = params["file"], params["size"]
    steps: dict[str, Callable[[], Opened | Committed | None]] = {
        "open": lambda: backup.open(params["gitignore"], check_mode),
        "expect": lambda: disk.make_empty(backup.inbox / arriving(file), size),
        "collect": lambda: backup.collect(file, size, params["sha256"]),
        "commit": lambda: backup.commit(Manifest.of(json.loads(params["manifest"])), params["keep"]),
        "verify": backup.verify,
        "offer": lambda: backup.offer(file),
        "clear": backup.clear,
    }
    result = steps[params["step"]]()
    return {"changed": params["step"] != "verify", **(asdict(result) if result else {})}
