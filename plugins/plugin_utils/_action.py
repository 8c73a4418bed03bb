"""The action of every module: it keeps options' values out of the task that callbacks see.

With display_args_to_stdout, a callback prints a task's options as the worker sends them back, evaluated and with their
module_defaults. An option's ``no_log`` does not reach there, and the task's would hide diffs and errors too.
"""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as OrdinaryAction

# Only these options are shown. So a new option is hidden by default, and so is a secret under a misspelt name.
_SHOWN = {
    *("name", "state", "enabled", "path", "kind", "instance", "service", "step", "stage", "purge", "tls", "timeout"),
    *("login_host", "login_port", "login_unix_socket", "login_user", "primary_host", "primary_port", "wait_timeout"),
}
_MASK = "********"


class _Hidden:
    """Holds a value in the worker process. Printed, or sent to the main process, it becomes a mask."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __repr__(self) -> str:
        return _MASK

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (_MASK,)


class ModuleAction(OrdinaryAction):
    @classmethod
    def finalize_task_arg(cls, name: str, *arguments: Any, **options: Any) -> object:
        """Called since ansible-core 2.19. Covers a task that fails before ``run``, as on a bad connection option."""
        return _hide(name, super().finalize_task_arg(name, *arguments, **options))

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        # With until, each attempt gets the task as the last one left it.
        given = {name: each.value if isinstance(each, _Hidden) else each for name, each in self._task.args.items()}
        self._task.args = dict(given)
        try:
            return self.execute(task_vars)
        finally:
            self._task.args = {name: _hide(name, value) for name, value in given.items()}

    def execute(self, task_vars: Any) -> dict[str, Any]:
        return dict(OrdinaryAction.run(self, None, task_vars))


def _hide(name: str, value: object) -> object:
    return value if name in _SHOWN or value is None else _Hidden(value)
