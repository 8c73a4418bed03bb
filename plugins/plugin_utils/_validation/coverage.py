"""Whether a run covers the whole fleet. Hosts that are known to be dead do not count. Pure."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._errors import KeyfleetError
from .._model.fleet import Fleet, Node
from .._wording import name_some


def left_out(fleet: Fleet) -> list[str]:
    return _others(fleet, fleet.nodes)


def why_partial(fleet: Fleet) -> str | None:
    """Return what keeps this from being a whole run, or None if it is one."""
    if fleet.spec.fleet.partial:
        return "valkey_fleet_partial is set"
    missing = left_out(fleet)
    return f"it has not inspected {name_some(missing)}" if missing else None


def require_all_members(fleet: Fleet, playbook: str) -> None:
    if reason := why_partial(fleet):
        raise KeyfleetError(
            f"{playbook} needs the whole fleet, but {reason}. Run it when all hosts answer, without --limit or serial; "
            "or list dead hosts in valkey_fleet_absent."
        )


def missed_members(fleet: Fleet) -> list[str]:
    """Return the members that are outside this run, or have an instance that could not be logged in to."""
    working = (node for node in fleet.nodes if all(each.state.logged_in for each in node.instances.values()))
    rest = ["the rest of the fleet (valkey_fleet_partial is set)"] if fleet.spec.fleet.partial else []
    return [*_others(fleet, working), *rest]


def require_whole_fleet(fleet: Fleet) -> None:
    if missed := missed_members(fleet):
        raise KeyfleetError(
            f"The step {fleet.spec.inputs.step} needs the whole fleet, and {name_some(missed)} did not take part. Run "
            "it when all answer, without --limit or serial; or list dead hosts in valkey_fleet_absent. For a server or "
            "Sentinel that is stopped, run site first."
        )


def _others(fleet: Fleet, present: Iterable[Node]) -> list[str]:
    accounted = {*(node.name for node in present), *fleet.spec.fleet.absent}
    return [name for name in fleet.members if name not in accounted]
