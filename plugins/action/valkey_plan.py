# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import gc
from typing import Any

from ansible.plugins.action import ActionBase

from ..plugin_utils._executor import planning
from ..plugin_utils._executor.variables import Progress, Variables
from ..plugin_utils._inventory.reading import Reading
from ..plugin_utils._inventory.warnings import without_source_lines
from ..plugin_utils._model.parsing import prepare
from ..plugin_utils._model.results import Outcome
from ..plugin_utils._model.spec import HostSpec
from ..plugin_utils._model.state import InstanceState
from ..plugin_utils._model.store import Secrets, Store

# Ansible loads this file in its main process. What is imported here need not be imported again for every task and host.
from ..plugin_utils._operations import site
from ..plugin_utils._resources.config import tls_template

__all__ = ["ActionModule", "site"]

prepare(Progress, Reading, HostSpec, Outcome, InstanceState, Store, Secrets)
tls_template()

# What is loaded by now stays until the run ends. Searching it for garbage, in every worker, only takes time.
gc.freeze()


class ActionModule(ActionBase):
    _requires_connection = False

    @without_source_lines()
    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        options = self._task.args
        if "operation" in options:
            roles = list(options["roles"])
            result = planning.first_plan(task_vars, str(options["operation"]), roles, bool(self._task.check_mode))
        elif "action" in options:
            result = planning.evaluate(Variables(task_vars), options["action"], bool(self._task.run_once))
        else:
            result = planning.next_plan(Variables(task_vars))
        return {"changed": False, **result}
