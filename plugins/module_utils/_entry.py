"""The way in and out of every module: the only file that knows AnsibleModule."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from ._errors import KeyfleetError, remedy_for
from ._payload import speed_up_if_packed

# Every module imports this file first.
speed_up_if_packed()

Params = dict[str, Any]
Result = dict[str, Any]


class _Module(AnsibleModule):
    """Keeps some options out of the system log and of the result's ``invocation``.

    ``no_log`` would do that too, but it also blanks each of an option's values wherever it occurs in the result,
    which for a dict of settings means every ``yes`` and every port number.
    """

    def __init__(self, withheld: Collection[str], **arguments: Any) -> None:
        self._withheld = withheld
        AnsibleModule.__init__(self, **arguments)

    def log(self, msg: str, log_args: Params | None = None) -> None:
        if log_args and self._withheld:
            log_args = self._censor(log_args)
            msg = "Invoked with " + " ".join(f"{name}={value}" for name, value in log_args.items())
        AnsibleModule.log(self, msg, log_args)

    def exit_json(self, **result: Any) -> NoReturn:
        self.params = self._censor(self.params)
        AnsibleModule.exit_json(self, **result)

    def fail_json(self, msg: str, **result: Any) -> NoReturn:
        self.params = self._censor(self.params)
        AnsibleModule.fail_json(self, msg, **result)

    def _censor(self, params: Params) -> Params:
        return {name: "NOT_LOGGING_PARAMETER" if name in self._withheld else value for name, value in params.items()}


def run_module(
    action: Callable[[Params, bool], Result],
    argument_spec: Params,
    *,
    withheld: Collection[str] = (),
    **constraints: Any,
) -> None:
    """Call ``action(params, check_mode)`` and exit with its result, or fail with a message and no traceback.

    A result may hold ``warnings`` (a list of texts) and ``diff``, which is dropped unless it was asked for.
    ``withheld`` names options that hold secrets among ordinary values; ``action`` must keep those out of its result.
    """
    module = _Module(withheld, argument_spec=argument_spec, supports_check_mode=True, **constraints)
    try:
        result = action(module.params, module.check_mode)
    except Exception as error:
        failure = {**getattr(error, "result", {}), "msg": explain(error)}
    else:
        for warning in result.pop("warnings", []):
            module.warn(warning)
        if not (module._diff and result.get("changed")):
            result.pop("diff", None)
        module.exit_json(**result)
    # Outside the handler, or Ansible would attach the exception and its causes, which may quote a secret.
    module.fail_json(**failure)


def explain(error: Exception) -> str:
    """Return what a user may be told about an exception."""
    if isinstance(error, KeyfleetError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'The system'}: {error.strerror}. {remedy_for(error)} Then run again."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Unexpected {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}; its text is withheld as it "
        "may hold a secret. This is a fault in keyfleet.valkey: please report it."
    )
