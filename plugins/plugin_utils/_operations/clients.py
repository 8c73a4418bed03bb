"""clients, and the role valkey_client alone: give the applications of valkey_clients their files. No server changes."""

from __future__ import annotations

from dataclasses import replace

from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._resources.inspection import inspect
from .._resources.store import read_store
from .._validation.fleet import require_readable_store
from .shared import applications, delivery


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        applications.require_sound(fleet)
        if not fleet.spec.clients:
            return Plan(
                [read_store(fleet)], ending=Ending(["valkey_clients is empty, so there is nothing to deliver."])
            )
        return Plan([read_store(fleet), inspect(predict=False)], then=[delivery.START, "summary"])
    require_readable_store(fleet)
    if request.phase in delivery.PHASES:
        return delivery.plan(fleet, replace(request, roles=["client"]), delivery.Scope())
    count = len(applications.declared(fleet))
    served = f"{count - len(delivery.missed(request))} of {count} applications"
    outcome = f"{served} were checked." if request.check_mode else f"{served} have their files, and can log in."
    return Plan(ending=delivery.conclude(request, [*delivery.describe_done(request), outcome, *request.ending.summary]))
