# Copyright (c) 2026, the keyfleet.valkey maintainers
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

import gc
import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils import _apply_any
from ..module_utils._payload import with_early_speed_up
from ..plugin_utils._executor.applying import Host, apply
from ..plugin_utils._executor.transfers import Connection, streaming, transfer
from ..plugin_utils._executor.variables import Variables
from ..plugin_utils._model.actions import FETCH, PUT
from ..plugin_utils._model.spec import Options

_STORE_MODULES = {"removed_hosts", "valkey_secret", "valkey_tls_pki", "valkey_tls_node", "valkey_tls_vault"}


class ActionModule(ActionBase):
    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        # This process ends with its task. Looking for garbage in the heap that it was forked with would only slow it.
        gc.freeze()
        gc.disable()
        variables, facts = Variables(task_vars), {}

        def execute(module: str, options: Options) -> dict[str, Any]:
            if module in (FETCH, PUT):
                return transfer(module, options, self._for_transfers())
            if self._can_run_here(options):
                return _apply_any.run(options, bool(self._task.check_mode))
            if variables.is_first_contact and variables.host != variables.batch[0]:
                self._connect_early()
            result: dict[str, Any] = self._execute_module(module, dict(options), task_vars=task_vars)
            # The Python interpreter that Ansible has discovered.
            facts.update(result.get("ansible_facts", {}))
            return result

        def show_progress(text: str) -> None:
            Display().display(f"{self._task.delegate_to or variables.host}: {text}", stderr=True)

        host = Host(execute, show_progress, no_log=bool(self._task.no_log))
        result = dict(apply(variables, self._task.args["action"], host))
        if not self._task.diff:
            del result["diff"]
        return {**result, **({"ansible_facts": facts} if facts else {})}

    def _low_level_execute_command(self, *arguments: Any, in_data: bytes | None = None, **options: Any) -> Any:
        """With pipelining, ``in_data`` is the module."""
        options["in_data"] = in_data and with_early_speed_up(in_data)
        execute: Callable[..., Any] = super()._low_level_execute_command
        return execute(*arguments, **options)

    def _connect_early(self) -> None:
        """One host's process packs the module, which takes half a second. The others can log in meanwhile."""
        if self._connection.transport == "ssh" and "ControlPersist" in (self._connection.get_option("ssh_args") or ""):
            self._low_level_execute_command("true", sudoable=False)

    def _for_transfers(self) -> Connection:
        def run(command: str, become: bool) -> str:
            done = self._low_level_execute_command(command, sudoable=become)
            if done["rc"]:
                raise AnsibleError(f"{done['stderr']} {done['stdout']}")
            return str(done["stdout"])

        def hand_over(path: str) -> None:
            if self._connection.become:
                # A login script may print something first.
                account = run("id -u", become=False).split()[-1]
                run(shlex.join(["chown", "-h", "--", account, path]), become=True)

        plugin, scratch = self._connection, Path(vars(constants)["DEFAULT_LOCAL_TMP"])
        return Connection(streaming(plugin, plugin.fetch_file), streaming(plugin, plugin.put_file), hand_over, scratch)

    def _can_run_here(self, options: Options) -> bool:
        """Packing a module and starting Python takes about a second, and every playbook reads the store."""
        if self._connection.transport != "local" or self._connection.become or any(self._task.environment or ()):
            return False
        return "calls" in options and all(
            each["module"] in _STORE_MODULES for each in json.loads(str(options["calls"]))
        )
