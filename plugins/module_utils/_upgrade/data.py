"""A server's data files across a change of format: the snapshot before it, and the return to that."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from .._config.names import DATA_NAMES
from .._connection import Client
from .._errors import KeyfleetError, ReplyError
from .._servers import Release
from .._waiting import MORE_TIME, StillWaitingError, log_reason, log_tail, wait_for

SNAPSHOT_PREFIX = "before-upgrade-"
_SET_ASIDE_PREFIX = "newer-format-"
_HAD_NO_DUMP = "had-no-dump"
_HEADER = re.compile(rb"REDIS(\d{4})|VALKEY(\d{3})")


class DataFiles:
    """Takes the server's directives, with an absolute ``dir``."""

    def __init__(self, values: Mapping[str, str]) -> None:
        paths = {name: Path(values["dir"], values.get(name, default)) for name, default in DATA_NAMES.items()}
        self.dump, self._appended, self._single_file = (paths[name] for name in DATA_NAMES)
        self.snapshot = self.dump.with_name(SNAPSHOT_PREFIX + self.dump.name)
        self._appends = values.get("appendonly", "").lower() == "yes"

    def load_in(self, release: Release) -> bool:
        """Whether that server can read what it would load at a start."""
        files = self._appended.glob(f"{self._single_file.name}.*.base.rdb") if self._appends else [self.dump]
        return all(_loads(release, path) for path in files)

    def return_to_snapshot(self, release: Release) -> None:
        """For a stopped replica. It does not start empty, as it could be promoted before it has resynced."""
        loaded, first = (self._appended, self._single_file) if self._appends else (self.dump, self.dump)
        aside = loaded.with_name(_SET_ASIDE_PREFIX + loaded.name)
        if aside.is_dir():
            shutil.rmtree(aside)
        loaded.replace(aside)
        if self.snapshot.exists() and _loads(release, self.snapshot):
            # Without the directory, a single append-only file is taken for its base, and a snapshot is a valid one.
            first.unlink(missing_ok=True)
            os.link(self.snapshot, first, follow_symlinks=False)


def require_room(client: Client) -> None:
    """A save that fails makes a server refuse writes. There must be room for the snapshot, and then for the next."""
    dump = _files_of(client).dump
    size = max(dump.stat().st_size if dump.exists() else 0, int(client.info("memory")["used_memory_dataset"]) // 2)
    if (free := shutil.disk_usage(dump.parent).free) < 2 * size:
        raise KeyfleetError(
            f"{dump.parent} has {free >> 20} MiB free, and the snapshot before the upgrade may need "
            f"{(2 * size >> 20) + 1} MiB. Free some space there."
        )


def take_snapshot(client: Client, node_dir: Path, seconds: float, resume: Mapping[str, str | None] | None) -> Path:
    """Have the server save, and keep that file under a name that later saves leave alone."""
    files, live = _files_of(client), client.config("dir", "logfile")
    log = str(Path(live["dir"], live["logfile"]))
    state = dict(resume or {"begun": None})
    # The server goes on saving if this run is killed, and the next must not take that file for the server's own.
    had_no_dump = node_dir / _HAD_NO_DUMP
    if not files.dump.exists():
        had_no_dump.touch(0o600)

    def unfinished() -> str | None:
        if not state["begun"]:
            try:
                client.call("BGSAVE")
            except ReplyError as error:
                return f"it answers {error.reply}"
            state["begun"] = "yes"
        info = client.info("persistence")
        if info["rdb_bgsave_in_progress"] == "1":
            return f"it has written {info['current_save_keys_processed']} of {info['current_save_keys_total']} keys"
        if info["rdb_last_bgsave_status"] != "ok":
            raise KeyfleetError(
                f"The server at {client.login.address} could not save the snapshot before the upgrade, and keeps its "
                f"version.{log_reason(log_tail(log))} See that it can write in {live['dir']}; then run again."
            )
        return None

    where, expected = f"The server at {client.login.address}", "the snapshot before the upgrade"
    try:
        wait_for(
            unfinished,
            where=where,
            expected=expected,
            seconds=seconds,
            advice=MORE_TIME,
            log=lambda: log_tail(log),
            resumable=True,
        )
    except StillWaitingError as waiting:
        waiting.resume = state
        raise
    files.snapshot.unlink(missing_ok=True)
    os.link(files.dump, files.snapshot, follow_symlinks=False)
    if had_no_dump.exists() and not client.config("save")["save"]:
        # A server that saves nothing would load this at every start, however old it has become.
        files.dump.unlink()
    had_no_dump.unlink(missing_ok=True)
    return files.snapshot


def _files_of(client: Client) -> DataFiles:
    return DataFiles(client.config("dir", "appendonly", *DATA_NAMES))


def _loads(release: Release, path: Path) -> bool:
    if not path.is_file():
        return True
    with path.open("rb") as file:
        header = _HEADER.match(file.read(9))
    return header is None or release.loads_format(int(header[1] or header[2]))
