"""What comes before an operation's first plan: refusing bad variables, gathering facts, leaving dead hosts out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._errors import KeyfleetError
from .._inventory.agreement import find_disagreements
from .._inventory.reading import Reading
from .._model.actions import Action, Say
from .._model.spec import Options
from .._wording import by_message


@dataclass(frozen=True)
class LeaveOut(Action):
    do = "leave_out"
    title: str
    hosts: Sequence[str]

    def task_variables(self) -> Options:
        return {"hosts": self.hosts}


@dataclass(frozen=True)
class GatherFacts(Action):
    """Gather the facts of ``hosts`` in the play and of hosts ``outside`` it, and read the variables again."""

    do = "gather_facts"
    hosts: Sequence[str]
    outside: Sequence[str]
    without_facts: str
    title: str = "Gather the facts that the variables use"

    def task_variables(self) -> Options:
        return vars(self)


def prepare(readings: Sequence[Reading], dropped_out: Sequence[str], without_facts: str) -> list[Action]:
    """Return what has to be done before the operation can start, if anything."""
    reached = [each for each in readings if not each.unreached] or readings
    _refuse(by_message((each.name, error) for each in reached for error in each.errors))
    needs_facts = any(each.facts_of is not None for each in readings)
    if not needs_facts:
        _refuse(find_disagreements([each.spec for each in reached]))
    if absent := [each.name for each in readings if each.name in each.absent]:
        return [LeaveOut("Leave out the hosts in valkey_fleet_absent", absent)]
    if needs_facts:
        never = {*dropped_out, *(host for each in readings for host in each.absent)}
        needed = {host for each in readings for host in each.facts_of or ()} - never
        present = {each.name for each in readings}
        return [GatherFacts(sorted(needed & present), sorted(needed - present), without_facts)]
    if invalid := [each.name for each in readings if each.errors]:
        return [LeaveOut("Leave out the hosts whose variables are not valid without facts", invalid)]
    return []


def warn(readings: Sequence[Reading]) -> Action:
    return Say("Warn of missing facts", by_message((each.name, one) for each in readings for one in each.warnings))


def _refuse(errors: Sequence[str]) -> None:
    if errors:
        raise KeyfleetError("Nothing was changed. " + "\n".join(errors))
