# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The roles' way into the pure rules of plugin_utils. These filters are internal and may change in any release."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any

from ..plugin_utils._fleet import wanted
from ..plugin_utils._fleet.inputs import judge_client, judge_inputs
from ..plugin_utils._fleet.judge import judge
from ..plugin_utils._fleet.node import Data, Node, Run


def _judge(declarations: Iterable[Data], surveys: Iterable[list[Data]], **run: Any) -> dict[str, Any]:
    return judge([Node.pair(*pair) for pair in zip(declarations, surveys)], Run(**run))


def _rehearsal(declared: Data, **options: Any) -> str:
    return json.dumps(wanted.rehearsal(declared, **options))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {
            "judge": _judge,
            "judge_client": judge_client,
            "judge_inputs": judge_inputs,
            "rehearsal": _rehearsal,
            "signing_orders": wanted.signing_orders,
        }
