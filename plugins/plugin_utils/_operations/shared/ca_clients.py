"""The applications' part in a rotation of the CA. Pure.

They get their files before each phase that would cut one off which has not moved, and once more at the end of a step.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._acl.user import DEFAULT
from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, Check, OnAllNodes
from ..._model.fleet import Fleet
from ..._model.plan import Plan, Request
from ..._resources.certificates import signer_of
from ..._resources.connections import ListOlderThanRotation
from . import applications, delivery, trials
from .ca_status import clients_under
from .steps import LetASecondPass

_PAUSE, _REQUIRE, _OTHERS, _REPORT = "before delivery", "require delivery", "other clients", "report delivery"
PHASES = (_PAUSE, *delivery.PHASES, _REQUIRE, _OTHERS, _REPORT)

_OPEN = "Both CAs are still trusted."


def with_deliveries(fleet: Fleet, phases: Sequence[str]) -> list[str]:
    if not applications.declared(fleet):
        return list(phases)
    step, cuts_off = fleet.spec.inputs.step, fleet.spec.inputs.tls_disconnect
    # The staged certificates go last, since they tell a later run that this one did not finish.
    last = [each for each in phases[-1:] if each == "unstage"]
    phases, end = phases[: len(phases) - len(last)], [delivery.START, *last, _REPORT]
    cut = next((index for index, each in enumerate(phases) if each in ("switch", "remove", "abort")), None)
    # After an emergency's add, which switches at once, no application could log in before the nodes have followed.
    in_one_go = cut is not None and phases[cut - 1 : cut + 1] == ["ready", "switch"] and "prove staged" not in phases
    # After a leak, no application's trouble may hold the nodes back.
    if cut is None or in_one_go or cuts_off or (step == "abort" and not _must_go_back(fleet)):
        return [*phases, _PAUSE, *end]
    checks = [_REQUIRE, *([_OTHERS] if step == "all" else [])]
    return [*phases[:cut], _PAUSE, delivery.START, *checks, *phases[cut:], *end]


def _must_go_back(fleet: Fleet) -> bool:
    rotation = fleet.store.rotation
    if rotation is None or rotation.stage == "added":
        return False
    if signer_of(rotation.old, fleet.spec, fleet.store) is None:
        raise KeyfleetError(
            "The applications in valkey_clients are under the new CA, and nothing here signs under the old one. "
            "Declare the earlier issuer again, and run this again; or cut them off with "
            "-e valkey_tls_disconnect=true."
        )
    return True


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase in delivery.PHASES:
        goes_back = fleet.spec.inputs.step == "abort" and fleet.store.rotation is not None
        return delivery.plan(fleet, request, delivery.Scope(old_ca=goes_back))
    if request.phase == _REPORT:
        others = "The applications in valkey_clients need nothing more. Any advice below is for other clients."
        lines = [
            *delivery.describe_done(request),
            *([] if delivery.missed(request) else [others]),
            *applications.not_restarted(fleet),
        ]
        return Plan(ending=delivery.conclude(request, [*lines, *request.ending.summary]))
    if request.phase == _REQUIRE:
        advice = "Run the same command when that is fixed, or take the host out of valkey_clients."
        if problems := delivery.describe_missed(request, f"{_OPEN} {advice}"):
            raise KeyfleetError(problems)
        return Plan(then=request.later, ending=request.ending)
    return Plan(_find_others(fleet) if request.phase == _OTHERS else [LetASecondPass()], request.later, request.ending)


def _find_others(fleet: Fleet) -> list[Action]:
    """Valkey does not show a client's certificate. One that has new files has also connected since it got them."""
    if waiting := clients_under(fleet, "old"):
        advice = "Revoke any other, or go on with the steps switch and remove, which cut it off."
        raise KeyfleetError("\n".join([*waiting, f"{advice} {_OPEN}"]))
    # After the switch the store no longer knows when clients could first move.
    if fleet.store.stage != "ready":
        return []
    calls = {}
    for node in fleet.nodes:
        names = sorted({DEFAULT, *node.users, *node.main.predicted("users").undeclared})
        calls[node.name] = [ListOlderThanRotation(names, kind) for kind in node.instances]
    return [OnAllNodes.of("Wait for the connections from before the overlap to end", calls), NoClientLeftBehind()]


@dataclass(frozen=True)
class NoClientLeftBehind(Check):
    title: str = "Check that no connection may still depend on the old CA"

    def verify(self, fleet: Fleet) -> None:
        if lines := trials.describe_older_connections(fleet):
            advice = "Give them new files with issue_client, have them reconnect, and run the same command again."
            raise KeyfleetError("\n".join([*lines, f"They may depend on the old CA. {advice} {_OPEN}"]))
