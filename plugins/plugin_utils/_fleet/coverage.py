"""Whether a run covers the whole fleet. Hosts that are known to be dead do not count. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ...module_utils._errors import KeyfleetError
from .._wording import name_some
from .node import Node


def unsurveyed(nodes: Sequence[Node], members: Sequence[str]) -> list[str]:
    return _others(nodes[0], members, nodes)


def why_partial(nodes: Sequence[Node], members: Sequence[str]) -> str | None:
    """Return what keeps this from being a whole run, or None if it is one."""
    if nodes[0].declared["fleet"]["partial"]:
        return "valkey_fleet_partial is set"
    missing = unsurveyed(nodes, members)
    return f"it has not surveyed {name_some(missing)}" if missing else None


def missed_members(nodes: Sequence[Node], members: Sequence[str]) -> list[str]:
    """Return the members that are not wholly in working order."""
    working = (node for node in nodes if all(each.survey["logged_in"] for each in node.instances.values()))
    rest = ["the rest of the fleet (valkey_fleet_partial is set)"] if nodes[0].declared["fleet"]["partial"] else []
    return [*_others(nodes[0], members, working), *rest]


def require_whole_fleet(step: str, missed: Sequence[str]) -> None:
    if missed:
        raise KeyfleetError(
            f"The step {step} needs the whole fleet, and {name_some(missed)} did not take part. Run it when all "
            "answer, without --limit or serial; or list dead hosts in valkey_fleet_absent. For a server or Sentinel "
            "that is stopped, run site first."
        )


def _others(first: Node, members: Sequence[str], present: Iterable[Node]) -> list[str]:
    accounted = {*(node.name for node in present), *first.declared["fleet"]["absent"]}
    return [name for name in members if name not in accounted]
