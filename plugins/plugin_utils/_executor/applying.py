"""The controller's side of valkey_apply: building an action's calls for one host, and having them made."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._entry import explain
from ...module_utils._apply_any import OCCASIONAL
from ...module_utils._errors import KeyfleetError
from .._model.actions import Call, Inspect, ModuleCall, OnHost, OnNode, OnNodes, ReadStore
from .._model.fleet import Fleet
from .._model.parsing import to_json
from .._model.results import Outcome, Results
from .._model.spec import Options
from .variables import Variables

_Result = Mapping[str, Any]


@dataclass(frozen=True)
class Host:
    """The host that a task runs on."""

    execute: Callable[[str, Options], _Result]
    """Runs a module there."""
    show_progress: Callable[[str], None]
    no_log: bool
    """Whether the task has it, and so may get passwords back."""


def apply(variables: Variables, text: str, host: Host) -> Options:
    """Return the task's result."""
    action = variables.action(text)
    keep_going = isinstance(action, ReadStore) or (isinstance(action, (OnNodes, Inspect, OnHost)) and action.keep_going)
    try:
        if isinstance(action, Inspect):
            outcomes = _inspect(variables, action, host)
        elif isinstance(action, OnNodes):
            fleet = variables.fleet([variables.host])
            calls = () if variables.host in fleet.removed else action.calls_for(fleet.spec)
            outcomes = _make(calls, fleet, host, keep_going)
        elif isinstance(action, (OnNode, OnHost)):
            hosts = [action.host] if isinstance(action, OnNode) else variables.batch
            outcomes = _make(action.calls, variables.fleet(hosts), host, keep_going)
    except KeyfleetError as error:
        outcomes = [Outcome("options", "server", {"failed": True, "msg": explain(error)})]
    result = _report(outcomes, variables.progress.run, fails=not keep_going)
    return variables.worded(result)


def _inspect(variables: Variables, action: Inspect, host: Host) -> list[Outcome]:
    """On a host that somebody else set up, the spec depends on what is observed, and the predictions on the spec."""
    fleet = variables.fleet([variables.host])
    if variables.host in fleet.removed:
        return []
    first = action.first.calls_for(fleet.spec) if action.first else ()
    outcomes = _make([*first, *action.calls_for(fleet.spec)], fleet, host, keep_going=False)
    changes = [each for each in outcomes if each.result["module"] != "valkey_info"]
    for _attempt in range(2):
        asked, fleet = fleet.spec, variables.fleet([variables.host], Results(outcomes))
        if fleet.spec == asked or not fleet.nodes:
            break
        outcomes = [*changes, *_make(action.calls_for(fleet.spec), fleet, host, keep_going=False)]
    return [replace(each, result={**each.result, "store_version": fleet.store_version}) for each in outcomes]


def _make(calls: Sequence[Call], fleet: Fleet, host: Host, keep_going: bool) -> list[Outcome]:
    """Calls of the collection's modules that follow each other share one execution."""
    built = [(call, each) for call in calls if (each := call.build(fleet.spec, fleet))]
    outcomes: list[Outcome] = []
    for builtin, group in itertools.groupby(built, key=lambda pair: pair[1].module.startswith("ansible.")):
        named, modules = zip(*group)
        results = _one_by_one(modules, host) if builtin else _together(modules, host, keep_going)
        for call, module, result in zip(named, modules, results):
            outcomes.append(
                Outcome(
                    call.reported_as, call.kind, {**result, "module": module.module, "only_reads": module.only_reads}
                )
            )
            if outcomes[-1].failure and not keep_going:
                return outcomes
    return outcomes


def _one_by_one(calls: Sequence[ModuleCall], host: Host) -> Iterator[_Result]:
    for call in calls:
        result = host.execute(call.module, call.given)
        yield {key: result[key] for key in ("changed", "failed", "msg", "diff") if key in result}


def _together(calls: Sequence[ModuleCall], host: Host, keep_going: bool) -> Iterator[_Result]:
    """During a long wait the module returns every 15 s. Its progress is printed, and it is executed again."""
    entries = [{**vars(call), "options": call.given, "no_log": host.no_log} for call in calls]
    module = "valkey_apply_any" if any(call.module in OCCASIONAL for call in calls) else "valkey_apply"
    changed_before_waiting = False
    while entries:
        result = host.execute(f"keyfleet.valkey.{module}", {"calls": json.dumps(entries), "keep_going": keep_going})
        outcomes = result.get("outcomes")
        if outcomes is None:
            # What valkey_secret had begun to print may hold passwords.
            printed = "module_stdout" if all(each.module != "valkey_secret" for each in calls) else ""
            yield {
                "failed": True,
                "msg": " ".join(str(result.get(key, "")) for key in ("msg", "module_stderr", printed)),
            }
            return
        for each in outcomes:
            yield {**each, "changed": each["changed"] or changed_before_waiting}
            changed_before_waiting = False
        entries = entries[len(outcomes) :] if "waiting" in result else []
        if waiting := result.get("waiting"):
            host.show_progress(waiting["progress"])
            entries[0].update(waited=waiting["waited"], resume=waiting["resume"])
            changed_before_waiting = entries[0]["module"] != "valkey_info"


def _report(outcomes: Sequence[Outcome], run: str, fails: bool) -> Options:
    """The results go into a variable as JSON text, which Ansible does not walk through at every use."""
    changed = [each for each in outcomes if _has_changed(each)]
    failure = next((each.failure for each in outcomes if each.failure), None)
    kept = [Outcome(each.label, each.kind, _kept(each.result)) for each in outcomes]
    return {
        "run": run,
        "outcomes": to_json(kept),
        "calls": [f"{_name(each)}: {_state(each)}" for each in outcomes],
        "changed": bool(changed),
        "warnings": [warning for each in outcomes for warning in each.result.get("warnings") or ()],
        "diff": [
            {**each.result["diff"], "before_header": _name(each), "after_header": _name(each)}
            for each in changed
            if isinstance(each.result.get("diff"), dict)
        ],
        **({"failed": True, "msg": failure} if failure and fails else {}),
        **({} if outcomes else {"skipped": True}),
    }


def _kept(result: _Result) -> _Result:
    return {key: value for key, value in result.items() if key not in ("diff", "warnings")}


def _name(outcome: Outcome) -> str:
    return (
        f"{outcome.result.get('module', 'valkey_apply')} ({'sentinel ' * (outcome.kind == 'sentinel')}{outcome.label})"
    )


def _state(outcome: Outcome) -> str:
    return "failed" if outcome.failure else "changed" if _has_changed(outcome) else "ok"


def _has_changed(outcome: Outcome) -> bool:
    return bool(outcome.result.get("changed")) and not outcome.result["only_reads"]
