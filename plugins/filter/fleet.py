# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The roles' way into the pure rules of plugin_utils. These filters are internal and may change in any release."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any

from ..plugin_utils._fleet import access, inputs, restarts, revocation, rotation_status, topology, wanted
from ..plugin_utils._fleet.judge import judge
from ..plugin_utils._fleet.node import Data, Node, Run
from ..plugin_utils._fleet.rotation import judge_rotation


def _judge(declarations: Iterable[Data], surveys: Iterable[list[Data]], **run: Any) -> dict[str, Any]:
    return judge([Node.pair(*pair) for pair in zip(declarations, surveys)], Run(**run))


def _judge_rotation(
    declarations: Iterable[Data], surveys: Iterable[list[Data]], secrets: Data, **run: Any
) -> dict[str, Any]:
    nodes = [Node.pair(*pair) for pair in zip(declarations, surveys)]
    return judge_rotation(nodes, stages=access.stages(secrets), **run)


def _rehearsal(declared: Data, **options: Any) -> str:
    return json.dumps(wanted.rehearsal(declared, **options))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "access": access.resolve,
            "evidence": access.evidence,
            "hand_over": restarts.hand_over,
            "judge": _judge,
            "judge_client": inputs.judge_client,
            "judge_inputs": inputs.judge_inputs,
            "judge_revocation": revocation.judge_revocation,
            "judge_rotation": _judge_rotation,
            "judge_trust": topology.judge_trust,
            "rehearsal": _rehearsal,
            "revocation_outcome": revocation.revocation_outcome,
            "secret_names": access.secret_names,
            "signing_orders": wanted.signing_orders,
            "switched_off": revocation.switched_off,
            "witnesses": rotation_status.witnesses,
        }
