"""One step of enable_tls: refused, or spelt out as moves. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._errors import KeyfleetError
from .._model.spec import Stage, Step
from .._wording import name_some
from . import report
from .moves import Actions, Moves, bare
from .refusals import still_used, unfit, users_of
from .seen import Fleet, Seen


def plan_step(step: Step, mode: str, instances: Sequence[Seen], disconnect: bool, token: str) -> StepPlan:
    """``token`` is the secret signal at which a cluster's nodes switch tls-cluster together."""
    fleet = Fleet(mode, instances)
    plan = StepPlan(fleet, disconnect, token)
    if step == "status":
        plan.warnings = [report.HALF_SWITCHED] if fleet.half_switched else []
        plan.summary = report.status(fleet)
    elif errors := unfit(fleet) or _out_of_order(fleet, step) or plan.take(step):
        raise KeyfleetError("\n".join(errors))
    return plan


def _out_of_order(fleet: Fleet, step: Step) -> list[str]:
    if step == "abort" and fleet.beyond("switched"):
        return ["The plain port is closed already, and abort does not open it again. Run the step remove to finish."]
    if step in ("add", "remove") and fleet.half_switched:
        return [report.HALF_SWITCHED]
    before, stage = {"switch": ("add", "added"), "remove": ("switch", "switched")}.get(step, ("", ""))
    # Once any instance has gone on, the step itself finishes what an interruption left.
    if stage and not fleet.beyond(stage) and (behind := fleet.short_of(stage)):
        return [f"The step {before} is not finished on {name_some([str(one) for one in behind])}. Run that first."]
    return []


@dataclass
class StepPlan:
    """``warnings`` are printed first and the ``summary`` last. ``fleet`` is as it will be after the actions so far."""

    fleet: Fleet
    disconnect: bool
    token: str
    actions: Actions = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)

    def take(self, step: Step) -> list[str]:
        """Plan the step, or return why clients stand in its way."""
        if step == "abort":
            return self._abort()
        # After the switch no peer uses the plain port, so a replica there is not one of the fleet's.
        users = users_of(self.fleet, "plain", peers_too=step == "remove") if step in ("remove", "all") else []
        if users and not self.disconnect:
            return still_used("plain", users)
        if step in ("add", "all") and not self.fleet.beyond("added"):
            self._ports("added", self.fleet.short_of("added"))
        if step in ("switch", "all") and not self.fleet.beyond("switched"):
            self._links("switched", self.fleet.short_of("switched"))
        self._start_sentinels()
        # Also where nothing was left to change: an earlier run may have ended on a link that did not come up.
        if not self.fleet.beyond("switched"):
            self._check_health()
        if step in ("remove", "all"):
            self._close("removed", "plain")
        reached = self.fleet.instances[0].stage
        unfinished = self.fleet.short_of(reached) or self.fleet.beyond(reached)
        self.summary = report.status(self.fleet) if unfinished else report.outcome(self.fleet, reached)
        return []

    def _abort(self) -> list[str]:
        switched = bool(self.fleet.beyond("added"))
        users = [] if self.disconnect else users_of(self.fleet, "tls", peers_too=False)
        # Sentinel's clients cannot return to plaintext until it hands out plain ports again.
        if users and not (switched and self.fleet.sentinels):
            return still_used("tls", users)
        # An abort that was cut short may have left a replica with the flag of one stage and the port of the other.
        astray = not self.fleet.clustered and any(one.primary != self.fleet.dialled(one) for one in self.fleet.servers)
        if switched or (astray and all(one.stage == "added" for one in self.fleet.instances)):
            self._links("added", self.fleet.instances)
        if users:
            self.summary = [
                "Links are back on the plain ports, and Sentinel hands those out. The TLS port stays open for these "
                "clients; when they have moved back, run the step abort again.",
                *users,
            ]
        else:
            self._close("plain", "tls")
            self.summary = report.outcome(self.fleet, "plain")
        return []

    def _close(self, stage: Stage, port: str) -> None:
        fleet = self.fleet
        movers = [one for one in fleet.instances if not fleet.is_at(one, stage) or one.connections[port]]
        if any(one.ports[port] for one in movers):
            self.warnings.append(report.UNSEEN)
        self._ports(stage, movers)

    def _ports(self, stage: Stage, movers: Sequence[Seen]) -> None:
        self._start_sentinels()
        if movers:
            self.actions += self._moves.ports(stage, movers)
            # Going back must work on a fleet whose links are broken.
            self._arrive(stage, checked=stage != "plain")

    def _links(self, stage: Stage, movers: Sequence[Seen]) -> None:
        if not movers:
            return
        fleet = self.fleet
        # A half-switched fleet would fail the health check, and has to be finished quickly.
        begun = fleet.beyond("added") or (fleet.sentinels and not any(one.running for one in fleet.sentinels))
        if stage == "switched" and not begun:
            self._start_sentinels()
            self._check_health()
            self.actions.append(bare("handshakes", fleet.instances))
        if fleet.sentinels:
            self.warnings.append(report.gap(stage))
        self.actions += self._moves.links(stage, movers)
        self._arrive(stage, checked=stage == "switched" or bool(fleet.sentinels))

    def _start_sentinels(self) -> None:
        if stopped := [one for one in self.fleet.sentinels if not one.running]:
            self.actions.append(bare("start_sentinels", stopped))
            self.fleet = replace(self.fleet, instances=[replace(one, running=True) for one in self.fleet.instances])

    def _check_health(self) -> None:
        check = bare("health_check", self.fleet.instances)
        if self.actions[-1:] != [check]:
            self.actions.append(check)

    def _arrive(self, stage: Stage, *, checked: bool) -> None:
        if checked:
            self._check_health()
        moved = [replace(one, stage=stage, agree=True, running=True) for one in self.fleet.instances]
        self.fleet = replace(self.fleet, instances=[replace(one, primary=self.fleet.dialled(one)) for one in moved])

    @property
    def _moves(self) -> Moves:
        return Moves(self.fleet, self.token, self.disconnect)
