"""The call ``backup_snapshot``: a fresh snapshot of one server, checked, encrypted, and ready to be fetched.

It is taken as a replica would take it. A BGSAVE that failed would make the server refuse writes, and one that worked
would leave a file for a server without persistence to load at its next start.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login, reading_only
from .._errors import KeyfleetError
from .._replication import observe as replication
from .._servers import Release
from .._waiting import log_reason, log_tail, wait_for
from .disk import checksum, created, make_staging, require_room, spell_size
from .manifest import Snapshot
from .modules import loaded_modules
from .programs import PROGRAMS_SPEC, Programs
from .sync import SyncError, receive

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "target": {"type": "path", "required": True},
    "offset": {"type": "int", "default": 0},
    "recipients": {"type": "list", "elements": "str", "default": []},
    "programs": PROGRAMS_SPEC,
}

_MORE_TIME = "Run again, with a higher valkey_fleet_timeout if it needs more time."


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    programs, target, recipients = Programs(**params["programs"]), Path(params["target"]), params["recipients"]
    programs.require(age=bool(recipients))
    if check_mode:
        return {"changed": True}
    make_staging(target.parent)
    plain = target.with_name("plain.rdb") if recipients else target
    with reading_only():
        source = _Source(Login.from_params(params), programs.seconds)
        source.catch_up(params["offset"])
        source.dump(plain, programs.account)
    contents = programs.check(plain, "Look at the server's log, and run again.")
    with plain.open("rb") as file:
        rdb_format = int(file.read(9).lstrip(b"ADEIKLRSVY"))
    if recipients:
        programs.encrypt(plain, target, recipients)
        plain.unlink()
    taken = Snapshot(
        keys=contents.keys,
        size=target.stat().st_size,
        sha256=checksum(target),
        product=source.release.product,
        version=source.release.version,
        rdb_format=rdb_format,
        databases=contents.databases,
        modules=source.modules,
    )
    return {"changed": True, **asdict(taken)}


class _Source:
    """Each question has a connection of its own, since a server may close one that is idle."""

    def __init__(self, login: Login, seconds: float) -> None:
        with Client(login) as client:
            info, live = client.info("server"), client.config("dir", "logfile")
            self.modules = loaded_modules(client)
        self._login, self._seconds = client.login, seconds
        self.release = Release.from_info(info)
        self._logfile = str(Path(live["dir"], live["logfile"])) if live["logfile"] else None

    def catch_up(self, offset: int) -> None:
        """Wait until a replica has all that its primary had when the run began."""

        def behind() -> str | None:
            with Client(self._login) as client:
                missing = offset - replication.observe(client)["offset"]
                return replication.obstacle(client) or (f"it is {missing} bytes behind" if missing > 0 else None)

        wait_for(
            behind,
            where=f"The server at {self._login.address}",
            expected="it to catch up with its primary",
            seconds=self._seconds,
            advice=_MORE_TIME,
            log=lambda: log_tail(self._logfile),
        )

    def dump(self, path: Path, owner: tuple[int, int]) -> None:
        deadline = time.monotonic() + self._seconds
        try:
            with created(path, owner) as file, closing(receive(self._login, self.release, self._seconds)) as pieces:
                for piece in pieces:
                    require_room(path.parent)
                    file.write(piece)
                    if time.monotonic() > deadline:
                        raise SyncError(f"it had sent {spell_size(file.tell())} after {self._seconds:g} s")
        except SyncError as error:
            raise KeyfleetError(
                f"The server at {self._login.address} gave no snapshot: {error}."
                f"{log_reason(log_tail(self._logfile))} {_MORE_TIME}"
            ) from None
