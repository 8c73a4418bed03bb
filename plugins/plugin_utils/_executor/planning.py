"""The work of valkey_plan: asking the operation for its next actions, and evaluating one that needs earlier results."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._entry import explain
from ...module_utils._errors import KeyfleetError
from .._model.actions import Action, Refuse
from .._model.parsing import to_json
from .._model.plan import Plan, Request, Role
from .._model.removal import describe_removed
from .._model.spec import Options
from . import start
from .variables import Progress, Variables

_MOST_PLANS_WITHOUT_ACTIONS = 20


def first_plan(task_vars: Mapping[str, Any], operation: str, roles: Sequence[Role], check_mode: bool) -> Options:
    progress = Progress(operation, secrets.token_hex(4), secrets.token_hex(20), Request(roles, check_mode))
    return next_plan(Variables(task_vars, progress))


def next_plan(variables: Variables) -> Options:
    """Return what the task files read in ``__valkey_plan``. A refusal is an action too, as this task has no_log."""
    return variables.worded(_next_plan(variables))


def _next_plan(variables: Variables) -> Options:
    progress = variables.progress
    try:
        actions, progress = ([], progress) if progress.finished else _plan(variables)
    except Exception as error:
        actions, progress = [Refuse(explain(error))], replace(progress, finished=True, refused=True)
    if actions:
        return {"next": "apply", "actions": [each.item() for each in actions], "progress": to_json(progress)}
    if progress.refused:
        # Only a playbook that ignores errors gets this far.
        return {"next": "refused"}
    ending, fleet = progress.request.ending, variables.reading(variables.host).spec.fleet.name
    return {
        "next": "fail" if ending.failure else "finish",
        "summary": ending.summary,
        "would_change": ending.changed,
        "failure": ending.failure,
        "result": {
            "fleet": fleet,
            "playbook": progress.operation,
            "step": None,
            "summary": ending.summary,
            **ending.published,
        },
    }


def _plan(variables: Variables) -> tuple[list[Action], Progress]:
    progress, actions = variables.progress, []
    operation = progress.import_operation()
    if progress.request.phase is None:
        readings = [variables.reading(host) for host in variables.batch]
        if first := start.prepare(readings, variables.dropped_out(), getattr(operation, "WITHOUT_FACTS", "refuse")):
            return first, progress
        actions.append(start.warn(readings))
    fleet = variables.fleet(variables.batch)
    if fleet.spec.name in fleet.removed:
        raise KeyfleetError(describe_removed(fleet.removed))
    for _plan_number in range(_MOST_PLANS_WITHOUT_ACTIONS):
        plan: Plan = operation.plan(fleet, progress.request)
        progress = _after(plan, progress)
        actions = [each for each in (*actions, *plan.actions) if not each.is_empty]
        if actions or progress.finished:
            return actions, progress
    raise KeyfleetError(f"The operation {progress.operation} keeps planning no action. Please report this fault.")


def _after(plan: Plan, progress: Progress) -> Progress:
    phase, later = next(iter(plan.then), None), plan.then[1:]
    done = [*progress.request.done, *plan.changes]
    memo = progress.request.memo if plan.memo is None else to_json(plan.memo)
    request = replace(progress.request, phase=phase, later=later, ending=plan.ending, done=done, memo=memo)
    return replace(progress, request=request, finished=phase is None)


def evaluate(variables: Variables, text: str, for_all_hosts: bool) -> Options:
    try:
        hosts = variables.batch if for_all_hosts else [variables.host]
        result = variables.action(text).evaluate(variables.fleet(hosts))
    except Exception as error:
        result = {"failed": True, "msg": explain(error)}
    return variables.worded(result)
