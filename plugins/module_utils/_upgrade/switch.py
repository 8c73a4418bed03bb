"""Restarting an instance with the new program, and going back to the old one if that does not come up."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._connection import Client, Login, reading_only
from .._errors import KeyfleetError
from .._inspection import start
from .._inspection.health import PATIENCE, wait_until_healthy
from .._processes import installed_release
from .._servers import Release
from .._systemd import Service, begin_stop, find_service, forget_failures, journal
from .._waiting import ALREADY_WAITED, MORE_TIME, StillWaitingError, wait_for
from .data import DataFiles
from .pointing import point, point_for_good
from .trial import Subject, try_start
from .way_back import WayBack

_AT_WORK = ("loading", "master_sync_in_progress", "aof_rewrite_in_progress", "aof_rewrite_scheduled")


@dataclass(frozen=True)
class Switch:
    """One instance on its way to ``program``. ``primary`` is the release that it replicates, where that is known."""

    subject: Subject
    program: Path
    release: Release
    primary: Release | None
    params: Mapping[str, Any]
    """The login, the health check ``wait``, and what a long wait needs to ``resume``."""

    def go_forward(self, restart: bool) -> None:
        """A failure is noted for ``go_back``. Without ``restart``, this finishes a switch that was interrupted."""
        if not self._resumed:
            self._way_back.note_failure("")
            if restart:
                self._way_back.keep_configuration(self.subject.config_file)
            self._point(self.program)
        takes_over = self._takes_over(self._ask())
        try:
            self._run(self.program, self.release, stop_first=not takes_over, restart=restart)
        except KeyfleetError as error:
            # A server that only needs more time is left to it.
            if self._service_state() == "deactivating" or "1" in map(self._ask().get, _AT_WORK):
                raise
            self._way_back.note_failure(f"{self.release} did not come up. {str(error).removesuffix(PATIENCE).strip()}")

    def go_back(self) -> bool:
        """Return whether it had to. Raises if it cannot."""
        failure, program = self._way_back.failure, self._way_back.program
        if not failure:
            return False
        release = program and installed_release(program)
        if not (program and release) or program == self.program:
            raise KeyfleetError(f"{failure} It cannot go back, because no other program has been kept.")
        if not self._resumed and (reason := self._why_not_back(release)):
            raise KeyfleetError(f"{failure} It was not taken back to {release}, {reason}. Fix it, and run again.")
        try:
            self._run(program, release, stop_first=True, restart=True)
        except KeyfleetError as error:
            raise KeyfleetError(f"{failure} Going back to {release} failed too. {error}") from None
        self._way_back.note_failure(f"{failure} The {self.subject.kind} is back on {release}, and the run stops here.")
        return True

    def finish(self) -> None:
        """Raises the failure, if there was one."""
        if failure := self._way_back.failure:
            raise KeyfleetError(failure)
        point_for_good(self._service, self.program, self.subject.node_dir / "cli", sentinel=self._is_sentinel)
        self._way_back.give_up()

    @property
    def _service(self) -> Service:
        return self.subject.service

    def _point(self, program: Path) -> None:
        point(self._service, program, sentinel=self._is_sentinel, hold=program != self.program)

    def _takes_over(self, live: Mapping[str, str]) -> bool:
        """Whether a plain restart does, with nothing to do between the stop and the start."""
        return bool(live) and self._loads(self.release, Release.from_info(live))

    def _why_not_back(self, old: Release) -> str | None:
        live = self._ask()
        if live.get("role") == "master" and live["connected_slaves"] != "0":
            return "since it has become a primary"
        if self.primary and not self._loads(old, self.primary):
            return f"which could not follow its primary, on {self.primary}"
        resyncs = self.primary and live.get("role") != "master"
        if self._loads(old, self.release) or resyncs or (not live and self._files().load_in(old)):
            return None
        return "which could not load its data any more"

    def _run(self, program: Path, release: Release, *, stop_first: bool, restart: bool) -> None:
        """Each wait may be made in parts, so ``stage`` says how far an earlier part has come."""
        stage = self._resumed.get("stage") or ("stop" if stop_first else "start")
        if stage == "stop":
            with _at_stage("stop"):
                self._stop()
            self._fit_files(program, release)
            self._point(program)
            forget_failures(self._service.name)
        params = {**self.params, "service": [self._service.name]}
        if stage != "health":
            with _at_stage("start"):
                resume = {"replaces": self._resumed["replaces"]} if self._resumed.get("stage") == "start" else None
                timeout = self.params["wait"]["seconds"]
                start.run({**params, "restart": restart, "wait_timeout": timeout, "resume": resume}, False)
        with _at_stage("health"), reading_only():
            wait_until_healthy(Login.from_params(params), params)

    def _stop(self) -> None:
        name = self._service.name
        begin_stop(name)
        wait_for(
            lambda: None if self._service_state() in ("inactive", "failed") else "it is still running",
            where=f"The service {name}",
            expected="it to stop",
            seconds=self.params["wait"]["seconds"],
            advice=MORE_TIME,
            log=lambda: journal(name),
            resumable=True,
        )

    def _fit_files(self, program: Path, release: Release) -> None:
        """Undo what a later version has written that this one cannot read. Only a replica's data is set aside."""
        if self.primary and self._loads(release, self.primary) and not (files := self._files()).load_in(release):
            files.return_to_snapshot(release)
        try:
            try_start(program, self.subject, {})
        except KeyfleetError:
            self._way_back.restore_configuration(self.subject.config_file)

    def _ask(self) -> dict[str, str]:
        """Return the instance's INFO; nothing if it does not answer."""
        with contextlib.suppress(KeyfleetError), reading_only(), Client(Login.from_params(self.params)) as client:
            return client.info()
        return {}

    def _loads(self, reader: Release, writer: Release) -> bool:
        return self._is_sentinel or reader.loads_data_of(writer)

    def _service_state(self) -> str:
        return find_service([self._service.name]).state

    def _files(self) -> DataFiles:
        return DataFiles(self.subject.directives())

    @property
    def _is_sentinel(self) -> bool:
        return self.subject.kind == "sentinel"

    @property
    def _resumed(self) -> Mapping[str, str | None]:
        return self.params.get("resume") or {}

    @property
    def _way_back(self) -> WayBack:
        return WayBack(self.subject.node_dir)


@contextlib.contextmanager
def _at_stage(stage: str) -> Iterator[None]:
    """The next stage has its full time again."""
    try:
        yield
    except StillWaitingError as waiting:
        waiting.resume = {**waiting.resume, "stage": stage}
        raise
    if ALREADY_WAITED.get():
        ALREADY_WAITED.set(0)
