"""An instance's turn in an upgrade: the rolling restart, with another program and a way back. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....module_utils._errors import KeyfleetError
from ....module_utils._servers import Release
from ....module_utils._upgrade.task import Step
from ..._model.actions import Call, OnNode
from ..._model.fleet import Fleet
from ..._model.state import InstanceState
from ..._resources.inspection import Observe, Wait
from ..._resources.links import SaveRole
from ..._resources.upgrade import UpgradeStep
from ..._topology.health import Health
from ..._topology.shards import share_a_format
from ..._validation.coverage import why_partial
from . import rolling
from .switchovers import needs_switchover
from .upgrade_moves import Move


def plan_turns(fleet: Fleet, moves: Sequence[Move]) -> list[rolling.Restart]:
    """The moves' turns; and those of former primaries that run the new version, and have yet to be primaries again."""
    last = {move.shard.nodes[0].name: move for move in moves if move.shard} if why_partial(fleet) is None else {}
    turns: list[rolling.Restart] = [_turn(fleet, move, any(move is each for each in last.values())) for move in moves]
    moving = {move.node.name for move in moves if move.instance.kind == "server"}
    owing = [node for node in fleet.servers if node.server.state.hand_back and node.name not in moving]
    if all(move.instance.running for move in moves):
        turns += [HandBack(**vars(each)) for each in rolling.server_restarts(fleet, owing)]
    return turns


def _turn(fleet: Fleet, move: Move, is_last: bool) -> Upgrade:
    instance, new = move.instance, move.target.release
    restarts = rolling.server_restarts if instance.kind == "server" else rolling.sentinel_restarts
    (restart,) = restarts(fleet, [move.node])
    releases = [new, *(move.shard.releases if move.shard else ())]
    return Upgrade(
        **{**vars(restart), "title": "Upgrade an instance"},
        release=new,
        primary=move.primary if instance.running else _newest_primary(fleet),
        resumes=not (move.restarts and instance.running),
        is_stranded=move.is_stranded,
        leaves_format=move.leaves_format,
        keeps_role=not (is_last or share_a_format(releases)),
    )


def _newest_primary(fleet: Fleet) -> Release | None:
    """A server that is stopped cannot be asked whom it follows."""
    linked = [node.server for node in fleet.servers if fleet.spec.topology.mode != "standalone"]
    releases = [server.release for server in linked if server.release and not server.primary]
    return max(releases, key=lambda release: (release.rdb_format, release.numbers), default=None)


@dataclass(frozen=True)
class HandBack(rolling.Restart):
    """Restarts nothing. An interrupted run has left a former primary a replica."""

    def decide(self, fleet: Fleet) -> Sequence[OnNode]:
        return self.steps(fleet, fleet.answer.states()["server"])

    def steps(self, fleet: Fleet, state: InstanceState) -> list[OnNode]:
        addresses = {node.name: node.link_address for node in fleet.servers}
        return self._finish_hand_back(state, addresses) if state.replication else []


@dataclass(frozen=True, kw_only=True)
class Upgrade(rolling.Restart):
    release: Release
    primary: Release | None
    resumes: bool
    """Whether an earlier run has stopped the former program."""
    is_stranded: bool
    leaves_format: bool
    keeps_role: bool
    """Whether the order is only safe while its primary is the one that was inspected."""

    @property
    def first(self) -> OnNode:
        if self.resumes:
            return self._here(f"Inspect the {self.kind} on {self.host}", Observe(self.kind, predict=False))
        check = Health(self.health.seconds, healthy=False) if self.is_stranded else self.health
        return self._here(f"Wait until the {self.kind} on {self.host} may stop", Wait(check, self.kind))

    def decide(self, fleet: Fleet) -> Sequence[OnNode]:
        state = fleet.answer.states()[self.kind]
        before, after, primary = self._around(fleet, state) if self.kind == "server" else ([], [], None)
        snapshot = self._here(f"Take a snapshot on {self.host}", self._step("snapshot"))
        steps: list[Call] = [
            self._step("resume" if self.resumes else "restart", primary),
            self._step("go_back", primary),
        ]
        if state.replication and fleet.spec.topology.mode in ("replication", "sentinel"):
            # After a failover by hand, its file may still make it a primary.
            steps.insert(0, SaveRole())
        move = self._here(f"Start the {self.kind} on {self.host} with {self.release}, or else go back", *steps)
        # A former primary takes its place back even if the run then fails.
        finish = self._here(f"Finish the upgrade of the {self.kind} on {self.host}", self._step("finish"))
        rest = [move, *after, finish] if after else [replace(move, calls=[*steps, *finish.calls])]
        return [*([snapshot] if self.leaves_format else []), *before, *rest]

    def _around(self, fleet: Fleet, state: InstanceState) -> tuple[list[OnNode], list[OnNode], Release | None]:
        """Return what precedes and what follows the restart, and the release of the primary that it then has."""
        leads = needs_switchover(fleet.spec.topology.mode, state)
        if self.resumes:
            return [], HandBack(self.host, self.kind, self.health).steps(fleet, state), self.primary
        inspected = fleet.by_name[self.host].server.state.replication
        has_changed = inspected and state.replication and inspected["primary"] != state.replication["primary"]
        if has_changed and self.keeps_role:
            raise KeyfleetError(f"{self.host}: a failover has changed the order in which to upgrade. Run again.")
        before, after = self._switchovers(fleet, state, can_resync=not self.leaves_format)
        return before, after, self.release if leads or has_changed else self.primary

    def _step(self, step: Step, primary: Release | None = None) -> UpgradeStep:
        return UpgradeStep(step, self.health, self.kind, self.release, primary)
