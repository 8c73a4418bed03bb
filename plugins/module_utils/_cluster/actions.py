"""The commands that change a node, each followed by a wait for its effect.

A wait depends only on servers that run already, never on what another host does in the same task.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .._connection import Client
from .._errors import ReplyError
from .._waiting import log_tail, wait_for
from .nodes import ailment, label
from .observe import observe
from .peers import Peer
from .plan import Steps

_FAILOVER_SECONDS = 6.0
"""The server gives a graceful failover up after 5 s, silently."""
_VERBOSE_SECONDS = 0.5
"""The bus dials a node ten times a second."""


@dataclass
class Actor:
    """Takes steps on one node. ``changed`` stays true when a later step fails."""

    client: Client
    seconds: float
    changed: bool = False

    def take(self, steps: Steps) -> None:
        if steps.forget:
            self._leave_empty_shard(steps.forget)
        for node_id in steps.forget:
            self._change("FORGET", node_id)
        if steps.config_epoch:
            self._change("SET-CONFIG-EPOCH", steps.config_epoch)
        if steps.slots:
            self._change("ADDSLOTSRANGE", *(slot for ends in steps.slots for slot in ends))
        if steps.meet:
            self._meet(steps.meet)
        if steps.replica_of:
            self._replicate(steps.replica_of)
        if steps.promote:
            self._promote()

    def _leave_empty_shard(self, forgotten: list[str]) -> None:
        """A replica cannot forget its own primary. One without keys joins the shard that has fewest replicas."""
        view = observe(self.client)
        owners = [node["id"] for node in view["nodes"] if node["slots"] and not ailment(node)]
        if view["primary_id"] in forgotten and owners and not self.client.info("keyspace"):
            followed = [node["primary_id"] for node in view["nodes"] if not ailment(node)]
            self._change("REPLICATE", min(sorted(owners), key=followed.count))

    def _meet(self, peers: list[Peer]) -> None:
        def unmet_peers() -> str | None:
            view = observe(self.client)
            missing = [peer for peer in peers if not peer.find(view)]
            # The server drops a handshake that takes too long, and ignores a MEET while one is under way.
            for peer in missing:
                self._change("MEET", peer.addresses[0], peer.port, peer.bus_port)
            names = ", ".join(f"{peer} (bus port {peer.bus_port})" for peer in missing)
            return f"there was none with {names}" if missing else None

        self._wait(
            unmet_peers,
            "a handshake on the cluster bus",
            "Check that the bus port is open, that each node trusts the other's CA, that they agree on tls-cluster, "
            "and that the other node announces this address and port.",
            log=lambda: self._verbose_log(unmet_peers),
        )

    def _replicate(self, peer: Peer) -> None:
        def unknown() -> str | None:
            node = peer.find(observe(self.client))
            if node is None:
                return "it knows no node at that address"
            if words := ailment(node) or (None if "primary" in node["flags"] else "a replica"):
                return f"{label(node)} is {words}"
            self._change("REPLICATE", node["id"])
            return None

        def unlinked() -> str | None:
            info = self.client.info("replication")
            # The transfer itself takes as long as the data is large.
            started = info.get("master_link_status") == "up" or info.get("master_sync_in_progress") == "1"
            return None if started else "the link is down"

        self._wait(unknown, f"news of the primary {peer}", "Meet a member first, and name a primary as it announces.")
        self._wait(
            unlinked,
            f"replication from {peer} to start",
            "Check primaryuser, primaryauth and tls-replication here, and that account on the primary.",
        )

    def _promote(self) -> None:
        former = observe(self.client)["primary_id"]
        next_try = time.monotonic()

        def not_promoted() -> str | None:
            nonlocal next_try
            view = observe(self.client)
            if view["role"] == "primary":
                # Until the former primary has heard, it holds the writes of its clients, and stopping it drops them.
                unaware = [node for node in view["nodes"] if node["id"] == former and "primary" in node["flags"]]
                return next((f"{label(node)} has not stepped down" for node in unaware if not ailment(node)), None)
            if view["primary_link"] != "up":
                return "the link to its primary is down"
            if time.monotonic() >= next_try:
                self._change("FAILOVER")
                next_try = time.monotonic() + _FAILOVER_SECONDS
            return "it is still a replica"

        self._wait(
            not_promoted,
            "a graceful failover",
            "That needs this replica in step with its primary, and most primaries reachable. Fix that and run again.",
        )

    def _change(self, *words: str | int) -> None:
        self.client.call("CLUSTER", *words)
        self.changed = True

    def _wait(
        self, obstacle: Callable[[], str | None], expected: str, advice: str, log: Callable[[], list[str]] | None = None
    ) -> None:
        where = self.client.login.address
        wait_for(obstacle, where=where, expected=expected, seconds=self.seconds, advice=advice, log=log or self._log)

    def _log(self) -> list[str]:
        try:
            config = self.client.config("dir", "logfile")
        except ReplyError:
            return []
        return log_tail(str(Path(config["dir"], config["logfile"]))) if config["logfile"] else []

    def _verbose_log(self, attempt: Callable[[], object]) -> list[str]:
        """The server logs why a bus connection failed only at the level verbose, so try once more at that level."""
        try:
            level = self.client.config("loglevel")["loglevel"]
            self.client.call("CONFIG", "SET", "loglevel", "verbose")
        except ReplyError:
            return self._log()
        try:
            attempt()
            time.sleep(_VERBOSE_SECONDS)
        finally:
            self.client.call("CONFIG", "SET", "loglevel", level)
        return self._log()
