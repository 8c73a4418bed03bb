"""Runs a module's work in the controller's own process when that is where the task would run anyway.

Packing a module and starting Python for it takes about a second, and every playbook reads the store twice.
"""

from __future__ import annotations

import json
from types import ModuleType
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action.normal import ActionModule as OrdinaryAction
from ansible.utils.display import Display

from ..module_utils._entry import explain


class InProcessAction(OrdinaryAction):
    work: ModuleType
    """Has the module's ``SPEC`` and ``run``."""

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        params = self._local_params()
        if params is None:
            return dict(OrdinaryAction.run(self, tmp, task_vars))
        try:
            result: dict[str, Any] = self.work.run(params, bool(self._task.check_mode))
        except Exception as error:
            return {"changed": False, **getattr(error, "result", {}), "failed": True, "msg": explain(error)}
        for warning in result.pop("warnings", []):
            Display().warning(warning)
        if not (self._task.diff and result["changed"]):
            result.pop("diff", None)
        return result

    def _local_params(self) -> dict[str, Any] | None:
        """Return the validated options, unless another account, directory or environment could make a difference."""
        task = self._task
        if self._connection.transport != "local" or self._connection.become or task.async_val or any(task.environment):
            return None
        checked = ArgumentSpecValidator(self.work.SPEC).validate(json.loads(json.dumps(task.args, default=str)))
        params: dict[str, Any] = checked.validated_parameters
        # The module reports bad options itself, with its secrets masked.
        return None if checked.error_messages or _has_relative_path(self.work.SPEC, params) else params


def _has_relative_path(spec: dict[str, Any], params: dict[str, Any]) -> bool:
    for name, option in spec.items():
        values = params[name] if isinstance(params[name], list) else [params[name]]
        for value in filter(None, values):
            if "path" in (option["type"], option.get("elements")) and not value.startswith("/"):
                return True
            if "options" in option and _has_relative_path(option["options"], value):
                return True
    return False
