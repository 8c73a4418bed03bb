"""Making a replica the primary without losing an acknowledged write, in each topology. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._errors import KeyfleetError
from ....module_utils._replication.address import Address
from ....module_utils._replication.observe import online
from ....module_utils._servers import Feature
from ..._model.actions import OnNode, Turn
from ..._model.fleet import Fleet, Node
from ..._model.spec import Mode
from ..._model.state import InstanceState
from ..._resources.inspection import Wait
from ..._resources.links import ClusterStep, FollowNewPrimary, PauseWrites, SaveRole, SentinelFailover, StepDown
from ..._resources.switchover import AwaitSentinel, Prefer
from ..._topology.health import Health
from ..._topology.successors import Successors


@dataclass(frozen=True)
class Watcher:
    """The host whose Sentinel makes a failover, and the health check that it must pass first."""

    host: str
    health: Health


def choose_watcher(fleet: Fleet, check: Health, avoid: Collection[str] = ()) -> Watcher | None:
    hosts = sorted((node.name for node in fleet.nodes if node.sentinel), key=avoid.__contains__)
    return Watcher(hosts[0], check) if hosts else None


def needs_switchover(mode: Mode, state: InstanceState) -> bool:
    """A cluster's primary that is kept ready for a new shard serves nobody yet."""
    if state.cluster and not state.cluster["slots"]:
        return False
    view = state.replication
    return mode != "standalone" and view is not None and not view["primary"] and bool(online(view))


def choose_successor(mode: Mode, state: InstanceState, successors: Successors) -> str | None:
    return successors.in_cluster(state.cluster) if mode == "cluster" else successors.in_replication(state.replication)


@dataclass(frozen=True)
class Switchover(Turn):
    """Hand a primary's place to one of the ``candidates``. Its role is taken from the health check just before."""

    host: str
    candidates: Sequence[str]
    health: Health
    watcher: Watcher | None
    title: str = "Switch over"

    @property
    def first(self) -> OnNode:
        return OnNode(f"Wait until the server on {self.host} is healthy", self.host, [Wait(self.health)])

    def decide(self, fleet: Fleet) -> Sequence[OnNode]:
        state = fleet.answer.states()["server"]
        return self.steps(fleet, state) if needs_switchover(fleet.spec.topology.mode, state) else []

    def steps(self, fleet: Fleet, state: InstanceState) -> list[OnNode]:
        mode, candidates = fleet.spec.topology.mode, {node.name: node.link_address for node in self._nodes(fleet)}
        if self.watcher and state.replication and set(online(state.replication)) <= set(candidates.values()):
            return self.by_sentinel(fleet, state, self.watcher)
        successor = self.successor(fleet, state)
        if mode == "cluster":
            return [promote(successor), OnNode("Wait until the former primary follows", self.host, [Wait(self.health)])]
        if not self.watcher:
            return change_places(self.host, successor, candidates)
        choice = AwaitSentinel(next_primary=candidates[successor])
        return [
            OnNode(f"Make {successor} Sentinel's first choice", successor, [Prefer(preferred=True)]),
            OnNode("Wait until Sentinel has seen that", self.watcher.host, [choice]),
            *self.by_sentinel(fleet, state, self.watcher),
            OnNode(f"Restore the priority of {successor}", successor, [Wait(self.health), Prefer(preferred=False)]),
        ]

    def successor(self, fleet: Fleet, state: InstanceState) -> str:
        chosen = choose_successor(fleet.spec.topology.mode, state, Successors.among(self._nodes(fleet)))
        if chosen is None:
            raise KeyfleetError(f"{self.host}: no replica in this run can take over. Check its replicas; run again.")
        return chosen

    def by_sentinel(
        self, fleet: Fleet, state: InstanceState, watcher: Watcher, can_resync: bool = True
    ) -> list[OnNode]:
        """Have Sentinel promote the replica that it likes best.

        A paused primary still pings its replicas, so it can end up ahead of the new one, and need all its data again.
        """
        primary, sentinel = fleet.by_name[self.host].link_address, fleet.by_name[watcher.host].instances["sentinel"]
        ready = OnNode("Wait until Sentinel can fail over", watcher.host, [Wait(watcher.health, "sentinel")])
        if all(
            each and each.release.has(Feature.COORDINATED_FAILOVER) for each in (state.server, sentinel.state.server)
        ):
            failover = SentinelFailover(primary, coordinated=True)
            return [ready, OnNode("Have Sentinel make a coordinated failover", watcher.host, [failover])]
        return [
            ready,
            OnNode("Pause writes until the replicas have caught up", self.host, [PauseWrites()]),
            OnNode("Have Sentinel promote a replica", watcher.host, [SentinelFailover(primary)]),
            OnNode("Follow the new primary", self.host, [FollowNewPrimary(wait_for_link=can_resync)]),
        ]

    def _nodes(self, fleet: Fleet) -> list[Node]:
        return [fleet.by_name[name] for name in self.candidates if name in fleet.by_name]


def change_places(primary: str, successor: str, addresses: Mapping[str, Address]) -> list[OnNode]:
    return [
        OnNode(f"Switch over to {successor}", primary, [StepDown(addresses[successor])]),
        OnNode(f"Save the new role of {successor}", successor, [SaveRole()]),
    ]


def promote(host: str) -> OnNode:
    return OnNode(f"Promote the replica on {host}", host, [ClusterStep({"promote": True})])
