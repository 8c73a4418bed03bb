"""The work of valkey_apply: several modules' calls in one execution, in order."""

from __future__ import annotations

import contextvars
import json
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

from ._calls import call, with_real_paths
from ._entry import explain
from ._inspection.prediction import work_of as predicted_work_of
from ._waiting import ALREADY_WAITED, StillWaitingError

SPEC: dict[str, Any] = {
    "calls": {"type": "str", "required": True, "no_log": True},
    "keep_going": {"type": "bool", "default": False},
}
_WITHOUT_PASSWORDS = ("changed", "diff", "warnings")


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    return make_calls(node_work_of, params, check_mode)


def make_calls(work_of: Callable[[str], ModuleType], params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the ``outcomes`` of the calls that ended, and ``waiting`` if the next one has to be made again."""
    outcomes: list[dict[str, Any]] = []
    for each in json.loads(params["calls"]):
        try:
            outcomes.append(contextvars.copy_context().run(_make, work_of(each["module"]), each, outcomes, check_mode))
        except StillWaitingError as error:
            waiting = {"progress": str(error), "waited": error.waited, "resume": error.resume}
            return {"changed": False, "outcomes": outcomes, "waiting": waiting}
        except Exception as error:
            outcomes.append({"changed": False, **getattr(error, "result", {}), "failed": True, "msg": explain(error)})
            if not params["keep_going"]:
                break
    return {"changed": False, "outcomes": outcomes}


def _make(
    work: ModuleType, each: Mapping[str, Any], earlier: Sequence[Mapping[str, Any]], check_mode: bool
) -> dict[str, Any]:
    ALREADY_WAITED.set(each.get("waited", 0))
    options = each["options"]
    if each.get("takes_tls_files"):
        options = with_real_paths(options, next(one["files"] for one in reversed(earlier) if "files" in one))
    result = call(work, options, check_mode or each.get("only_reads", False), resume=each.get("resume"))
    # With -vvv, SSH prints all that a module returns. So passwords leave the host only for a task that has no_log.
    if each["module"] == "valkey_secret" and not each.get("no_log"):
        return {key: result[key] for key in _WITHOUT_PASSWORDS if key in result}
    return result


def node_work_of(name: str) -> ModuleType:
    """Each is imported only when it is needed, as a host compiles whatever is imported at every execution."""
    work: ModuleType
    if name == "valkey_info":
        from ._inspection import task as work
    elif name == "valkey_service":
        from ._inspection import start as work
    elif name == "valkey_cluster":
        from ._cluster import task as work
    # These three have no module of their own.
    elif name == "packages":
        from ._packages import task as work
    elif name == "selinux_ports":
        from ._selinux import task as work
    elif name == "socket_move":
        from ._node import socket_move as work
    else:
        return predicted_work_of(name)
    return work
