"""The call ``restore_node``: one instance's part in a restore, one ``step`` at a time. Only ``survey`` is read-only."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import _systemd as systemd
from .._connection import CONNECTION_SPEC, Client, Login, reading_only
from .._errors import BusyError, KeyfleetError, NotListeningError
from .._lock import discard
from .._node.record import RESTORE_FILE
from .._waiting import log_tail, wait_for
from . import disk
from .cluster_file import Membership
from .data import DataFiles
from .manifest import ANOTHER
from .marks import RestoreMark, read_restore_mark, write_mark
from .modules import loaded_modules
from .programs import PROGRAMS_SPEC, Programs

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "step": {"required": True},
    "path": {"type": "path", "required": True},
    "service": {"type": "list", "elements": "str", "required": True},
    "node_dir": {"type": "path", "required": True},
    "run": {"required": True},
    "incoming": {"type": "path", "required": True},
    "programs": PROGRAMS_SPEC,
    "encrypted": {"type": "bool", "default": False},
    "identity": {"no_log": True},
    "size": {"type": "int"},
    "sha256": {},
    "backup": {},
    "aside": {},
    "empty": {"type": "bool", "default": False},
    "slots_by_id": {"type": "dict"},
}


@dataclass(frozen=True)
class Survey:
    """The role is that of the server's files, which it will have after the restore."""

    holds_keys: bool
    running: bool
    replica: bool
    cluster: Membership | None
    mark: RestoreMark | None
    directory: str
    databases: int
    modules: Sequence[str] | None
    """None if it is stopped and its file loads some, as only a running server knows their names."""


@dataclass(frozen=True)
class Loaded:
    keys: int
    expired: int


@dataclass(frozen=True)
class _Node:
    login: Login
    config_file: str
    services: Sequence[str]
    home: Path
    run: str
    incoming: Path
    """Where Ansible's connection puts the backup's file."""
    programs: Programs

    @cached_property
    def files(self) -> DataFiles:
        return DataFiles.of(self.config_file, systemd.find_service(self.services))

    def survey(self, encrypted: bool) -> Survey:
        self.programs.require(age=encrypted)
        files, info = self.files, self._info()
        cluster = files.membership()
        return Survey(
            holds_keys=files.hold_keys if info is None else any(one.startswith("keys=") for one in info.values()),
            running=info is not None,
            replica=bool(cluster.primary_id) if cluster else files.names_a_primary,
            cluster=cluster,
            mark=read_restore_mark(self.home),
            directory=str(files.directory),
            databases=files.databases,
            modules=self._modules() if "loadmodule" in files.values else [],
        )

    def expect(self, size: int) -> None:
        self.files.discard_staged()
        disk.make_staging(self.incoming.parent)
        disk.make_empty(self.incoming, size)

    def stage(self, size: int, sha256: str, identity: str | None) -> None:
        """Put the snapshot beside the data, and prove that this host's server loads it."""
        staged = self.files.staged(self.run)
        if fault := disk.damage(self.incoming, size, sha256):
            raise KeyfleetError(f"After its transfer, {self.incoming} {fault}. See that its disk has room; run again.")
        if identity:
            self.programs.decrypt(self.incoming, staged, identity)
        else:
            disk.copy(self.incoming, staged, self.programs.account)
        discard(self.incoming.parent)
        self.programs.check(staged, ANOTHER)

    def clear(self) -> None:
        discard(self.incoming.parent)
        self.files.discard_staged(self.run)

    def stop(self) -> None:
        service = systemd.find_service(self.services)
        if service.state == "deactivating":
            with contextlib.suppress(KeyfleetError):
                systemd.terminate_again(service.name)
        elif service.state not in ("inactive", "failed"):
            self._save_at_stop()
            systemd.begin_stop(service.name)

        def running() -> str | None:
            state = systemd.find_service(self.services).state
            return None if state in ("inactive", "failed") else f"its service is still {state}"

        wait_for(
            running,
            where=f"The server at {self.login.address}",
            expected="it to stop",
            seconds=self.programs.seconds,
            advice="It does not stop before it has saved its data. See that its disk has room, and run again.",
            log=lambda: log_tail(self.files.log),
        )
        systemd.reset_failed(service.name)
        self._require_stopped()

    def replace(self, backup: str, aside: str, empty: bool, slots_by_id: Mapping[str, list[list[int]]] | None) -> None:
        self._require_stopped()
        staged = self.files.staged(self.run)
        if not (empty or staged.is_file()):
            raise KeyfleetError(f"{staged} is gone. Run one restore at a time.")
        self.files.set_aside(aside, self.programs.account)
        if not empty:
            self.files.install(staged)
        if slots_by_id:
            self.files.assign_slots(slots_by_id)
        write_mark(self.home, RestoreMark(backup, replaced=True))

    def finish(self) -> Loaded:
        with Client(self.login) as client:
            info = client.info("persistence")
        (self.home / RESTORE_FILE).unlink(missing_ok=True)
        return Loaded(int(info["rdb_last_load_keys_loaded"]), int(info["rdb_last_load_keys_expired"]))

    def _save_at_stop(self) -> None:
        """Without persistence there would be nothing to set aside. A Sentinel has no such field."""
        with contextlib.suppress(NotListeningError, BusyError), Client(self.login) as client:
            if client.info("persistence").get("aof_enabled") == "0":
                client.call("CONFIG", "SET", "shutdown-on-sigterm", "save")

    def _require_stopped(self) -> None:
        if self._info() is not None:
            raise KeyfleetError(
                f"The server at {self.login.address} runs, although its service was stopped. If it was started by "
                "hand, stop it. Then run again."
            )

    def _modules(self) -> list[str] | None:
        with contextlib.suppress(NotListeningError), Client(self.login) as client:
            return loaded_modules(client)
        return None

    def _info(self) -> dict[str, str] | None:
        with contextlib.suppress(NotListeningError), Client(self.login) as client:
            return client.info()
        return None


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    node = _Node(
        login=Login.from_params(params),
        config_file=params["path"],
        services=params["service"],
        home=Path(params["node_dir"]),
        run=params["run"],
        incoming=Path(params["incoming"]),
        programs=Programs(**params["programs"]),
    )
    steps: dict[str, Callable[[], Survey | Loaded | None]] = {
        "survey": lambda: node.survey(params["encrypted"]),
        "expect": lambda: node.expect(params["size"]),
        "stage": lambda: node.stage(params["size"], params["sha256"], params["identity"]),
        "clear": node.clear,
        "stop": node.stop,
        "mark": lambda: write_mark(node.home, RestoreMark(params["backup"], replaced=False)),
        "replace": lambda: node.replace(params["backup"], params["aside"], params["empty"], params["slots_by_id"]),
        "finish": node.finish,
    }
    with reading_only():
        result = steps[params["step"]]()
    return {"changed": params["step"] != "survey", **(asdict(result) if result else {})}
