"""What the playbooks with valkey_step have in common. Pure."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, Check
from ..._model.fleet import Fleet
from ..._model.plan import Ending, Plan, Request


def take_step(
    fleet: Fleet, request: Request, summary: Sequence[str], actions: Sequence[Action] = (), then: Sequence[str] = ()
) -> Plan:
    """Each action needs the effect of the one before, so check mode only says whether there is anything to do."""
    published = {"step": fleet.spec.inputs.step}
    if request.check_mode:
        return Plan(ending=Ending(summary, published, changed=bool(actions or then)))
    return Plan(actions, then, Ending(summary, published))


@dataclass(frozen=True)
class NobodyMissing(Check):
    """The store records a step only after this check. ``missed`` are the members that were missing from the start."""

    missed: Sequence[str] = ()
    title: str = "Check that no node has failed or was left out"

    def verify(self, fleet: Fleet) -> None:
        if missing := list(dict.fromkeys([*self.missed, *fleet.lost])):
            raise KeyfleetError(
                f"{', '.join(missing)} did not take part, so the rotation stops here and clients must not move yet. "
                "Run the same command when the whole fleet answers, or list dead hosts in valkey_fleet_absent."
            )


@dataclass(frozen=True)
class LetASecondPass(Check):
    """Valkey gives a connection's age in whole seconds. One from the overlap's first second would count as older."""

    title: str = "Wait until the overlap is a second old"

    def verify(self, fleet: Fleet) -> None:
        time.sleep(1)
