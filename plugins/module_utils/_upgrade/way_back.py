"""What an instance keeps while it is being upgraded, so that it can go back: its program and its configuration."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._files import label_of, link_atomically, make_directory, read_bytes, write_atomically
from .._inspection.host import is_build, named_servers
from .._node.record import RECORD_FILE, UPGRADE_DIRECTORY, encode_record, read_record
from .._processes import banner_of
from .._servers import Release

_COPIES = Path("/usr/lib/keyfleet")
"""Hardened units let a service execute what is below /usr/lib."""


@dataclass(frozen=True)
class WayBack:
    node_dir: Path

    @property
    def program(self) -> Path | None:
        link = self._directory / "program"
        return link.readlink() if link.exists() else None

    @property
    def failure(self) -> str | None:
        """Why the new version was given up."""
        return (read_bytes(self._directory / "failure") or b"").decode(errors="replace") or None

    @property
    def redis_record(self) -> dict[str, Any] | None:
        """The node's record from before, if the instance is on its way from Redis."""
        return read_record(self._directory)

    def keep_redis(self, program: Path, record: Mapping[str, Any]) -> None:
        """Redis's program and service stay where they are, so only their names are kept."""
        make_directory(self._directory, 0o700)
        write_atomically(self._directory / RECORD_FILE, encode_record({**record}), mode=0o600)
        link_atomically(self._directory / "program", str(program))

    def keep_program(self, info: Mapping[str, str], named: Iterable[str], bin_dir: Path) -> Path | None:
        """Remember a program that is the running one's build, and stays so. Return it, or None if there is none.

        One in ``bin_dir`` may be about to be replaced, or has been, so that is copied. A mirror need not have the old
        package any more.
        """
        servers = [path.parent.resolve() / path.name for path in named_servers(named)]
        same = [path for path in servers if is_build(banner_of(path), info["redis_build_id"])]
        program = next((path for path in same if path.parent != bin_dir.resolve()), None)
        program = program or self._copy([*same, Path("/proc", info["process_id"], "exe")], info)
        make_directory(self._directory, 0o700)
        if program:
            link_atomically(self._directory / "program", str(program))
        else:
            (self._directory / "program").unlink(missing_ok=True)
        return program

    def keep_configuration(self, path: Path) -> None:
        self._write("configuration", path.read_bytes())

    def restore_configuration(self, path: Path) -> None:
        if content := read_bytes(self._directory / "configuration"):
            write_atomically(path.resolve(), content)

    def note_failure(self, text: str) -> None:
        self._write("failure", text.encode())

    def give_up(self) -> None:
        for directory in (self._copies, self._directory):
            shutil.rmtree(directory, ignore_errors=True)

    def _write(self, name: str, content: bytes) -> None:
        make_directory(self._directory, 0o700)
        write_atomically(self._directory / name, content, mode=0o600)

    @property
    def _directory(self) -> Path:
        return self.node_dir / UPGRADE_DIRECTORY

    @property
    def _copies(self) -> Path:
        return _COPIES / "-".join(self.node_dir.parts[-2:])

    def _copy(self, sources: Iterable[Path], info: Mapping[str, str]) -> Path | None:
        """A build that finds its libraries relative to itself does not run from another place."""
        make_directory(self._copies, 0o755)
        copy = self._copies / Release.from_info(info).program("server")
        for source in (each for each in sources if os.access(each, os.R_OK)):
            copy.unlink(missing_ok=True)
            with source.open("rb") as reading, copy.open("wb") as writing:
                shutil.copyfileobj(reading, writing)
                writing.flush()
                os.fsync(writing.fileno())
            copy.chmod(0o755)
            with contextlib.suppress(OSError):
                if label := label_of(source):
                    os.setxattr(copy, "security.selinux", label)
            if is_build(banner_of(copy), info["redis_build_id"]):
                return copy
        shutil.rmtree(self._copies)
        return None
