"""A server's data files, where its next start will look for them: reading, setting aside and replacing them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._config.hazards import files_hold_keys, knows_directory
from .._config.names import DATA_NAMES
from .._config.stored import on_command_line, read_directives
from .._errors import KeyfleetError
from .._files import read_bytes, write_atomically
from .._inspection.stored import as_started_by
from .._lock import discard
from .._systemd import Service
from . import cluster_file
from .disk import sync

_STAGED = ".restore-{}.rdb"


@dataclass(frozen=True)
class DataFiles:
    values: Mapping[str, str]
    """The directives of the next start."""

    @classmethod
    def of(cls, config_file: str, service: Service) -> DataFiles:
        stored = as_started_by(service, read_directives(config_file) or {})
        given = {name: value for name, value in on_command_line(service.command).items() if name != "dir"}
        if not knows_directory(stored):
            raise KeyfleetError(f"{config_file} does not say where the data is. Run site.")
        return cls({**DATA_NAMES, "cluster-config-file": "nodes.conf", **stored, **given})

    @property
    def directory(self) -> Path:
        return Path(self.values["dir"])

    @property
    def hold_keys(self) -> bool:
        return files_hold_keys(self.values)

    @property
    def log(self) -> str | None:
        return str(self._path("logfile")) if self.values.get("logfile") else None

    @property
    def names_a_primary(self) -> bool:
        return self.values.get("replicaof", "no one").lower() != "no one"

    @property
    def databases(self) -> int:
        name, default = ("cluster-databases", 1) if self._is_on("cluster-enabled") else ("databases", 16)
        return int(value) if (value := self.values.get(name, "")).isdecimal() else default

    def membership(self) -> cluster_file.Membership | None:
        return cluster_file.membership(self._cluster_text()) if self._is_on("cluster-enabled") else None

    def staged(self, run: str) -> Path:
        """Return where a run keeps the snapshot, so that one rename puts it in place."""
        return self.directory / _STAGED.format(run)

    def discard_staged(self, run: str = "*") -> None:
        for path in self.directory.glob(_STAGED.format(run)):
            discard(path)

    def set_aside(self, name: str, owner: tuple[int, int]) -> None:
        """Move the snapshot and the append-only files into a new directory, beside a cluster node's own file."""
        aside = self.directory / name
        aside.mkdir(0o700)
        for path in filter(os.path.lexists, map(self._path, DATA_NAMES)):
            path.rename(aside / path.name)
        if self._is_on("cluster-enabled"):
            nodes = self._path("cluster-config-file")
            write_atomically(aside / nodes.name, self._cluster_text().encode(), owner=owner)
        sync(aside)
        sync(self.directory)

    def install(self, snapshot: Path) -> None:
        """With ``appendonly``, a start ignores ``dbfilename``.

        It takes a snapshot under ``appendfilename`` for the single append-only file of old, and makes it the base of
        a new set.
        """
        snapshot.rename(self._path("appendfilename" if self._is_on("appendonly") else "dbfilename"))
        sync(self.directory)

    def assign_slots(self, slots_by_id: Mapping[str, Sequence[Sequence[int]]]) -> None:
        text = cluster_file.with_slots(self._cluster_text(), slots_by_id)
        write_atomically(self._path("cluster-config-file"), text.encode())

    def _cluster_text(self) -> str:
        path = self._path("cluster-config-file")
        if path.is_symlink():
            raise KeyfleetError(f"{path} is a link. Put the file itself there, and run again.")
        return (read_bytes(path) or b"").decode(errors="replace")

    def _is_on(self, name: str) -> bool:
        return self.values.get(name, "").lower() == "yes"

    def _path(self, name: str) -> Path:
        return self.directory / self.values[name]
