# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The audit's way into the pure rules of plugin_utils. These filters are internal and may change in any release."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plugin_utils._declare.packing import on_plain_data
from ..plugin_utils._fleet.node import Data


def _audit(declarations: list[Data], **seen: Any) -> dict[str, Any]:
    # Imported late, as Ansible loads every filter file for every playbook.
    from ..plugin_utils._audit.outputs import audit

    return audit(declarations, **seen)


def _audit_visit(declared: Data, kind: str) -> dict[str, Any]:
    from ..plugin_utils._audit.visit import options

    return options(declared, kind)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"audit": on_plain_data(_audit), "audit_visit": on_plain_data(_audit_visit)}
