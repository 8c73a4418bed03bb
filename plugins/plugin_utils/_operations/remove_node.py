"""remove_node: take the hosts in valkey_member out of the fleet for good, alive or dead.

First they hand over what the fleet needs. Then the store records them, they are stopped, and the members forget them.
Until then the store is read as if it did not list them, so that the same command reaches them again after a kill.
"""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import KeyfleetError
from .._model.actions import Action
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._resources.inspection import inspect
from .._resources.store import RemovedHosts, read_store
from .._validation import removal
from .shared import delivery, preview, summary, vacating
from .shared.removal import Removal
from .shared.removal_report import describe_outcome


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        removal.require_sound_request(fleet)
        reading = read_store(fleet, removed=RemovedHosts(drop=fleet.spec.inputs.members))
        return Plan([reading, _inspect(None)], then=["drain"])
    if request.phase in delivery.PHASES:
        return delivery.plan(fleet, replace(request, roles=["client"]), delivery.Scope())
    if request.phase == "summary":
        lines = [*summary.describe_done(fleet, request), *summary.describe_topology(fleet), *request.ending.summary]
        return Plan(ending=delivery.conclude(request, lines))
    # The store may have shown that fewer hosts are left than the group lists.
    removal.require_sound_request(fleet)
    work = Removal(fleet)
    if request.phase == "drain":
        removal.require_known(work.leavers, fleet)
        return _start(work, request)
    if request.phase == "switch over":
        part = work.switchovers()
        return _then(part, work, "leave", request) if part.changes else Plan(then=["leave"], ending=request.ending)
    if request.phase == "leave":
        if again := [node.name for node in vacating.primaries(fleet) if node.name in work.hosts]:
            raise KeyfleetError(f"{again[0]} is a primary again, as after another failover. Run remove_node again.")
        return _then(work.departure(), work, "proof", request)
    work.require_finished()
    following = [delivery.START] if fleet.spec.clients else []
    return Plan([read_store(fleet)], then=[*following, "summary"], ending=request.ending)


def _start(work: Removal, request: Request) -> Plan:
    """Every later step is planned here too, to show it, and so that it is refused before the first change."""
    moves, ending = work.drain(), Ending(describe_outcome(work.leavers, work.rest, request.check_mode))
    changes = [*moves.changes, *work.switchovers().changes, *work.departure().changes]
    if request.check_mode:
        actions = [*work.check_the_dead(), *moves.checks, preview.show(changes)]
        return Plan(actions, ending=replace(ending, changed=bool(changes)))
    draining = [*moves.actions, _inspect(work)] if moves.changes else []
    actions = [*work.check_the_dead(), preview.show(changes), work.wait(), *draining]
    return Plan(actions, ["switch over"], ending, moves.changes)


def _then(part: Plan, work: Removal, phase: str, request: Request) -> Plan:
    return Plan([*part.actions, _inspect(work)], [phase], request.ending, part.changes)


def _inspect(work: Removal | None) -> Action:
    """A host that is dead is tried only once."""
    hosts = [node.name for node in work.fleet.nodes] if work else None
    return replace(inspect(predict=False), hosts=hosts, keep_going=True)
