"""Turning a running server's append-only file on or off.

A start loads only the file that ``appendonly`` selects. So that file has to hold the data before the directive is
stored, and writing it takes as long as the data is large.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from .._connection import Client
from .._errors import KeyfleetError, ReplyError
from .._files import storage_fault
from .._waiting import MORE_TIME, log_reason, log_tail, wait_for

NAME = "appendonly"


def switch(client: Client, wanted: str | None, seconds: float) -> None:
    """Return once the directive may be stored. With None it is about to be removed, and stays as it is live."""
    live = client.config(NAME, "save", "dir", "logfile")
    work = _Switch(client, live["dir"], live["logfile"], seconds)
    if (wanted or "").lower() == "yes":
        work.turn_on()
        return
    if live[NAME] == "yes" and live["save"]:
        work.take_snapshot()
    if wanted:
        client.call("CONFIG", "SET", NAME, "no")


class _Switch:
    def __init__(self, client: Client, directory: str, logfile: str, seconds: float) -> None:
        self._client, self._directory, self._seconds = client, Path(directory), seconds
        self._logfile = str(self._directory / logfile) if logfile else None

    def turn_on(self) -> None:
        failures = "aof_rewrites_consecutive_failures"
        earlier = int(self._client.info("persistence")[failures])
        what = "write its append-only file, so 'appendonly' stays off"

        def unfinished() -> str | None:
            info = self._client.info("persistence")
            if int(info[failures]) > earlier:
                # Left on, the server would try again for ever, and refuse to stop meanwhile.
                self._client.call("CONFIG", "SET", NAME, "no")
                raise self._failure(what)
            if info["aof_rewrite_in_progress"] == "1":
                return _progress(info)
            if info["aof_rewrite_scheduled"] == "1" or info["aof_enabled"] == "0":
                return "it has not been able to begin"
            return None if info["aof_last_bgrewrite_status"] == "ok" else "its last attempt failed"

        try:
            self._client.call("CONFIG", "SET", NAME, "yes")
        except ReplyError:
            raise self._failure(what) from None
        self._wait(unfinished, "its append-only file to be written", resumable=True)

    def take_snapshot(self) -> None:
        def not_begun() -> str | None:
            try:
                self._client.call("BGSAVE")
            except ReplyError as error:
                if "in progress" in error.reply or "child process" in error.reply:
                    return "an earlier save is still running"
                raise
            return None

        def unfinished() -> str | None:
            info = self._client.info("persistence")
            if info["rdb_bgsave_in_progress"] == "1":
                return _progress(info)
            if info["rdb_last_bgsave_status"] != "ok":
                raise self._failure("save the snapshot that is to replace its append-only file, so that stays on")
            return None

        for obstacle in (not_begun, unfinished):
            self._wait(obstacle, "a snapshot to replace its append-only file")

    def _wait(self, obstacle: Callable[[], str | None], expected: str, resumable: bool = False) -> None:
        wait_for(
            obstacle,
            where=f"The server at {self._client.login.address}",
            expected=expected,
            seconds=self._seconds,
            advice=f"'appendonly' is not stored yet, so a restart would load the same file as before. {MORE_TIME}",
            log=lambda: log_tail(self._logfile),
            resumable=resumable,
        )

    def _failure(self, what: str) -> KeyfleetError:
        cause = storage_fault(self._directory) or "See that it may write there, and that there is space for all keys."
        return KeyfleetError(
            f"The server at {self._client.login.address} could not {what}.{log_reason(log_tail(self._logfile))} "
            f"{self._directory}: {cause} Then run again."
        )


def _progress(info: dict[str, str]) -> str:
    return f"it has written {info['current_save_keys_processed']} of {info['current_save_keys_total']} keys"
