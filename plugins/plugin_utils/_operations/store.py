"""The role valkey_fleet alone: make every check of site, show its plan, and create or update only the store."""

from __future__ import annotations

from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._resources.firewall import with_firewall
from .._resources.inspection import inspect
from .._resources.store import read_store
from .shared import preview
from .shared.site_work import Work


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        return Plan([read_store(fleet), with_firewall(inspect(), fleet)], then=["store"])
    work = Work(fleet, request.roles)
    summary = [f"The store is {fleet.spec.store.place}. This role changes no node."]
    actions = [preview.show(work.changes), *work.write_store()]
    return Plan(actions, ending=Ending(summary, {"playbook": "site"}))
