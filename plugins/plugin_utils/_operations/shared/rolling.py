"""The rolling restart: one instance at a time, each primary after a switchover, with health checks between. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._replication.address import Address
from ....module_utils._replication.observe import upstream
from ..._model.actions import Action, Call, OnNode, OnNodes, Refuse, Rolling, Turn
from ..._model.fleet import Fleet, Node
from ..._model.spec import Kind, Stage
from ..._model.state import InstanceState
from ..._resources.config import SentinelFile
from ..._resources.inspection import Wait
from ..._resources.node import AddSocketAndAclFile, MoveSocket
from ..._resources.service import HandBackMark, SentinelService, Start
from ..._topology import cluster_health, health
from ..._topology.health import Health
from ..._validation.running_versions import has_mixed_formats
from ..._wording import name_some
from .links import wait_for_links
from .switchovers import Switchover, Watcher, change_places, choose_watcher, needs_switchover, promote


def roll(fleet: Fleet, restarts: Sequence[Restart]) -> list[Action]:
    """An unsafe restart is refused by an action, not an exception, so that the actions before it still run."""
    if reason := why_not_now(fleet, restarts):
        return [Refuse(reason)]
    return [Rolling("Restart one instance at a time", restarts)]


def why_not_now(fleet: Fleet, restarts: Sequence[Restart]) -> str | None:
    if fleet.lost and restarts:
        return (
            f"Nothing is restarted, because {name_some(fleet.lost)} failed or could not be reached. Fix that, or list "
            "hosts that are dead in valkey_fleet_absent; then run again."
        )
    host = next((each.host for each in restarts if each.kind == "sentinel"), None)
    return why_sentinels_stay(fleet, host) if host else None


def why_sentinels_stay(fleet: Fleet, host: str) -> str | None:
    """Return why no Sentinel may restart, with advice for the one on that host."""
    left, needed = health.other_sentinels(fleet.spec.topology), health.sentinels_needed(fleet.spec.topology)
    if left >= needed:
        return None
    return (
        f"Restarting a Sentinel would leave {left} where a failover takes {needed}. Bring the absent ones "
        f"back; or accept a moment without failover, stop the Sentinel on {host} and run site."
    )


def sentinel_restarts(
    fleet: Fleet, nodes: Sequence[Node], only_files: bool = False, stage: Stage | None = None
) -> list[Restart]:
    """Each writes the Sentinel's directives while it is stopped: ``only_files`` for TLS, or all, at a ``stage``."""
    check = health.fit_to_restart(fleet)["sentinel"]
    if health.sentinels_are_broken(fleet):
        check = Health(check.seconds, healthy=False)
    return [Restart(node.name, "sentinel", check, SentinelFile(only_files=only_files, stage=stage)) for node in nodes]


def server_restarts(fleet: Fleet, nodes: Sequence[Node]) -> list[Restart]:
    """Replicas go first. Last is a server that an interrupted run has left a replica."""
    checks = health.fit_to_restart(fleet)
    watcher = choose_watcher(fleet, checks["sentinel"])
    ordered = sorted(nodes, key=lambda node: (node.server.state.hand_back, not node.server.is_linked))
    return [Restart(node.name, "server", checks["server"], None, watcher) for node in ordered]


def start_stopped_sentinels(fleet: Fleet) -> Action:
    """A Sentinel's file is edited between a stop and a start, and a run may have ended there. It holds no data."""
    stopped = [
        node.name
        for node in fleet.nodes
        if (each := node.sentinel) and each.managed and each.state.service.enabled and not each.running
        # Between these stages enable_tls stops all Sentinels on purpose, and starts them itself.
        if each.spec.stage not in ("added", "switched")
    ]
    return OnNodes.of("Start the Sentinels that were left stopped", {host: [Start("sentinel")] for host in stopped})


def spread_primaries(fleet: Fleet) -> list[Action]:
    """Each restart of a primary promotes a replica, so one that was interrupted can leave most on one machine."""
    if has_mixed_formats(fleet):
        return []
    promotions = [promote(host) for host in cluster_health.promotions(fleet.nodes)]
    return [*promotions, wait_for_links(fleet)] if promotions else []


@dataclass(frozen=True)
class Restart(Turn):
    host: str
    kind: Kind
    health: Health
    sentinel_file: SentinelFile | None = None
    watcher: Watcher | None = None
    title: str = "Restart an instance"
    rewrites: Sequence[Call] = ()
    """Made again just before the restart. A failover rewrites the file, which drops what only waited there."""

    @property
    def first(self) -> OnNode:
        return self._here(f"Wait until the {self.kind} on {self.host} may stop", Wait(self.health, self.kind))

    def decide(self, fleet: Fleet) -> Sequence[OnNode]:
        """A server's role is taken from the health check just before, as earlier restarts may have changed it."""
        restart = [
            *self.rewrites,
            AddSocketAndAclFile(self.kind),
            MoveSocket(self.kind),
            Start(self.kind, restart=True),
            MoveSocket(self.kind, restarted=True),
            Wait(self.health, self.kind),
        ]
        if self.sentinel_file:
            stop = self._here(f"Stop the Sentinel on {self.host}", SentinelService("stopped"))
            return [stop, self._here(f"Write its directives and start it on {self.host}", self.sentinel_file, *restart)]
        before, after = self._switchovers(fleet, fleet.answer.states()["server"])
        return [
            *before,
            self._here(f"Restart the server on {self.host}, and wait until it is healthy", *restart),
            *after,
        ]

    def _switchovers(
        self, fleet: Fleet, state: InstanceState, can_resync: bool = True
    ) -> tuple[list[OnNode], list[OnNode]]:
        """Return what precedes and what follows the restart. It ``can_resync`` if it loads its successor's data."""
        mode = fleet.spec.topology.mode
        addresses = {node.name: node.link_address for node in fleet.servers}
        if not needs_switchover(mode, state):
            return [], self._finish_hand_back(state, addresses) if mode == "replication" else []
        switchover = Switchover(self.host, list(addresses), self.health, self.watcher)
        if self.watcher:
            return switchover.by_sentinel(fleet, state, self.watcher, can_resync), []
        if mode == "cluster":
            return switchover.steps(fleet, state), []
        successor = switchover.successor(fleet, state)
        mark = self._here(f"Mark {self.host} to become the primary again later", HandBackMark(present=True))
        return [mark, *change_places(self.host, successor, addresses)], self._hand_back(successor, addresses)

    def _finish_hand_back(self, state: InstanceState, addresses: dict[str, Address]) -> list[OnNode]:
        """An interrupted run has left the mark on this server."""
        followed = upstream(state.replication) if state.replication else None
        primary = next((name for name, address in addresses.items() if address == followed), None)
        if not state.hand_back or (followed and not primary):
            return []
        return self._hand_back(primary, addresses)

    def _hand_back(self, primary: str | None, addresses: dict[str, Address]) -> list[OnNode]:
        """Without Sentinel, clients know the primary by its address, so it takes its place back."""
        unmark = self._here(f"Remove the switchover mark from {self.host}", HandBackMark(present=False))
        return [*(change_places(primary, self.host, addresses) if primary else []), unmark]

    def _here(self, title: str, *calls: Call) -> OnNode:
        return OnNode(title, self.host, calls)
