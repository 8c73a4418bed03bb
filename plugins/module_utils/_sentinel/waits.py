"""What valkey_sentinel waits for: the first contact with a primary, and a failover."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._config.document import Document
from .._connection import Client
from .._errors import ReplyError
from .._replication.address import Address
from .._waiting import log_tail, wait_for
from . import directives
from .observe import observe

_ELECTION_SECONDS = 5


@dataclass(frozen=True)
class Watcher:
    """One Sentinel's view of one set."""

    client: Client
    name: str
    document: Document
    seconds: float

    def await_primary(self) -> None:
        def silent() -> str | None:
            seen = self._look()
            return None if seen["reachable"] else f"it cannot reach or log in to {Address.of(seen['primary'])}"

        advice = (
            "It keeps trying. Check that the primary runs, tls-replication and the certificates, auth_user and "
            f"auth_password. If the address is wrong, send SENTINEL REMOVE {self.name}; then run again."
        )
        self._wait(silent, f"the primary of '{self.name}'", advice)

    def fail_over(self, former: Address, coordinated: bool) -> Address:
        """Ask for at most one failover, and return the new primary as soon as clients are given it."""
        asked = False
        patience = time.monotonic() + _ELECTION_SECONDS

        def unchanged() -> str | None:
            nonlocal asked
            seen = self._look()
            if Address.of(seen["primary"]) != former:
                return None
            # Sentinels that find the primary down are about to elect a leader, who would promote a second node.
            electing = "s_down" in seen["flags"] and time.monotonic() < patience
            if not (asked or electing or seen["failing_over"]):
                try:
                    self.client.call("SENTINEL", "FAILOVER", self.name, *(["COORDINATED"] if coordinated else []))
                except ReplyError as error:
                    return f"it answers {error.reply}"
                asked = True
            return f"it still names {former}"

        advice = "Check that a replica is in sync, its replica-priority is not 0, and ACL LOG there shows no denial."
        self._wait(unchanged, f"a new primary of '{self.name}'", advice)
        return Address.of(self._look()["primary"])

    def _look(self) -> Any:
        return observe(self.client)[self.name]

    def _wait(self, seen: Callable[[], str | None], expected: str, advice: str) -> None:
        values = directives.values(self.document)
        log = str(Path(values.get("dir", ""), values.get("logfile", "")))
        where = f"The Sentinel at {self.client.login.address}"
        wait_for(seen, where=where, expected=expected, seconds=self.seconds, advice=advice, log=lambda: log_tail(log))
