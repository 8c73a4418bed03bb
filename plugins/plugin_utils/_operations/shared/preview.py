"""Showing a plan: its changes in words, and in check mode each host's diffs. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._model.actions import Action, Say
from ..._model.fleet import Fleet
from ..._model.plan import Change
from ..._model.spec import Options
from ..._model.state import Label
from ..._wording import by_host
from .rolling import Restart


def show(changes: Sequence[Change]) -> Action:
    return Say("Show the plan", by_host((each.host, each.text) for each in changes))


def predict(changes: Sequence[Change], labels: Sequence[Label], restarts: Sequence[Restart]) -> Action:
    hosts = list(dict.fromkeys(each.host for each in changes))
    return Predict(hosts, labels, [f"{each.host} {each.kind}" for each in restarts])


@dataclass(frozen=True)
class Predict(Action):
    """Check mode changes no host. It reports the results that the inspection predicted for the same calls."""

    do = "predict"
    changing: Sequence[str]
    labels: Sequence[Label]
    restarts: Sequence[str]
    title: str = "Report what would change"

    def evaluate(self, fleet: Fleet) -> Options:
        diffs: list[Options] = []
        for node, instance in fleet.instances():
            for label in self.labels:
                prediction, header = instance.predicted(label), f"{instance.kind} on {node.name}: {label}"
                if prediction.changed and prediction.diff:
                    diffs.append({**prediction.diff, "before_header": header, "after_header": header})
            if f"{node.name} {instance.kind}" in self.restarts:
                diffs.append({"prepared": f"restart the {instance.kind} on {node.name}"})
        return {"changed": fleet.spec.name in self.changing, "diff": diffs}

    @property
    def is_empty(self) -> bool:
        return not self.changing
