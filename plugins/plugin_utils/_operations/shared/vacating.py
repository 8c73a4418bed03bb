"""Moving every primary off some hosts, which switchover and remove_node both do. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._errors import KeyfleetError
from ....module_utils._replication.address import Address
from ..._model.actions import Action, Call, OnAllNodes, Rolling
from ..._model.fleet import Fleet, Node
from ..._model.plan import Change
from ..._model.spec import Kind
from ..._resources.inspection import Wait
from ..._resources.links import Repoint, SaveRole
from ..._resources.service import HandBackMark
from ..._resources.switchover import AwaitSentinel, Prefer
from ..._topology.health import Health
from ..._topology.member import Member
from ..._topology.replication import current_primary
from ..._topology.successors import Successors
from ..._validation.running_versions import refuse_switchovers
from ..._wording import name_some, refuse
from .switchovers import Switchover, choose_successor, choose_watcher


@dataclass(frozen=True)
class Move:
    primary: Node
    candidates: Sequence[str]
    """The replicas that may take over. With none, the primary cannot be moved."""

    @property
    def change(self) -> Change:
        return Change(self.primary.name, f"switch over to {' or '.join(self.candidates)}")


def primary_address(fleet: Fleet) -> Address | None:
    """Of a fleet that has one primary of its own."""
    topology = fleet.spec.topology
    if topology.mode not in ("replication", "sentinel") or topology.upstream:
        return None
    found = current_primary([Member.of(node) for node in fleet.nodes])
    return Address.of(found) if found else None


def primaries(fleet: Fleet) -> list[Node]:
    if fleet.spec.topology.mode == "cluster":
        return [node for node in fleet.servers if (view := node.server.state.cluster) and view["slots"]]
    address = primary_address(fleet)
    return [node for node in fleet.servers if node.link_address == address and node.server.serving]


def plan_moves(fleet: Fleet, hosts: Collection[str]) -> list[Move]:
    """Return a move for each primary on the hosts. valkey_successor decides where it names a replica."""
    leading, wanted = primaries(fleet), fleet.spec.inputs.successors
    refuse(refuse_switchovers(fleet, [node for node in leading if node.name in hosts]))
    vacated = {node.host.machine for node in fleet.nodes if node.name in hosts}
    load = Counter(node.host.machine for node in leading)
    moves = []
    for primary in (node for node in leading if node.name in hosts):
        able = [node for node in _able_replicas(fleet, primary) if node.name not in hosts]
        # A machine that is about to be patched takes all its instances down, named or not.
        elsewhere = [node for node in able if node.host.machine not in vacated]
        able = [node for node in able if node.name in wanted] or elsewhere or able
        if fleet.spec.topology.mode == "cluster":
            able = sorted(able, key=lambda node: load[node.host.machine])[:1]
            load.update(node.host.machine for node in able)
        moves.append(Move(primary, [node.name for node in able]))
    used = {*(name for move in moves for name in move.candidates), *(node.name for node in leading)} - {*hosts}
    if moves and (unused := [name for name in wanted if name not in used]):
        raise KeyfleetError(
            f"valkey_successor: {name_some(unused)} cannot take over. Name, for a primary in valkey_member, one "
            "replica that is in sync, is not in valkey_member itself, and has a replica-priority above 0; or name none."
        )
    return moves


def _able_replicas(fleet: Fleet, primary: Node) -> list[Node]:
    mode, view = fleet.spec.topology.mode, primary.server.state.cluster
    return [
        node
        for node in fleet.servers
        if (own := node.server.state.cluster) is None or (view and own["primary_id"] == view["id"])
        if node.server.serving and (mode != "sentinel" or node.server.state.settings.get("replica-priority") != "0")
        if choose_successor(mode, primary.server.state, Successors.among([node]))
    ]


def wait_until_healthy(nodes: Sequence[Node], checks: Mapping[Kind, Health]) -> Action:
    calls = {node.name: [Wait(checks[kind], kind) for kind in node.instances] for node in nodes}
    return OnAllNodes.of("Wait until the fleet is healthy", calls)


def switch_over(fleet: Fleet, moves: Sequence[Move], checks: Mapping[Kind, Health]) -> list[Action]:
    watcher = choose_watcher(fleet, checks["sentinel"], avoid=fleet.spec.inputs.members)
    turns = [Switchover(move.primary.name, move.candidates, checks["server"], watcher) for move in moves]
    news = {
        node.name: [AwaitSentinel(former_primary=move.primary.link_address) for move in moves]
        for node in fleet.nodes
        if node.sentinel and node.sentinel.serving
    }
    return [
        Rolling("Switch over, one primary at a time", turns),
        OnAllNodes.of("Wait until every Sentinel names the new primary", news),
    ]


def finish(fleet: Fleet, vacated: Collection[Address], servers: Sequence[Node]) -> tuple[Action, list[Change]]:
    """Return what is left to do after the switchovers, whether this run made them or one that was interrupted."""
    mode, primary = fleet.spec.topology.mode, primary_address(fleet)
    calls: dict[str, list[Call]] = {}
    changes = []
    for node in (node for node in servers if primary and node.server.serving):
        if mode == "sentinel":
            calls[node.name] = [Prefer(preferred=False)]
            continue
        # FAILOVER leaves the other replicas behind the former primary.
        if primary and node.server.primary in vacated and node.server.primary != primary:
            calls[node.name] = [Repoint(primary)]
            changes.append(Change(node.name, f"replicate {primary}"))
        else:
            calls[node.name] = [SaveRole()]
        # Otherwise the next restart would make it the primary again.
        if node.server.state.hand_back and node.link_address in vacated:
            calls[node.name].append(HandBackMark(present=False))
    return OnAllNodes.of("Save the roles, and point the replicas at the primary", calls), changes
