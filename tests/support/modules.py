"""Runs a module's main() in this process, as Ansible would call it."""

import contextlib
import importlib
import io
import json
from unittest import mock

from ansible.module_utils import basic
from ansible.module_utils.common import warnings

from tests.support.playbook import BEFORE_2_19


@contextlib.contextmanager
def _as_on_a_host(arguments):
    if BEFORE_2_19:
        with mock.patch.object(basic, "_ANSIBLE_ARGS", json.dumps({"ANSIBLE_MODULE_ARGS": arguments}).encode()):
            yield
        return
    from ansible.module_utils import _internal
    from ansible.module_utils.testing import patch_module_args

    # Once a test has imported the controller's code, Ansible would print warnings instead of returning them.
    with patch_module_args(arguments), mock.patch.object(_internal, "is_controller", False):
        yield


def _run(module, arguments, check):
    main = importlib.import_module(f"ansible_collections.keyfleet.valkey.plugins.modules.{module}").main
    arguments = json.loads(json.dumps(arguments, default=str))
    warnings._global_warnings.clear()
    output = io.StringIO()
    internal = {"_ansible_check_mode": check, "_ansible_diff": True, "_ansible_no_log": False}
    with _as_on_a_host({**arguments, **internal}), contextlib.redirect_stdout(output), contextlib.suppress(SystemExit):
        main()
    result = json.loads(output.getvalue())
    # From 2.22 a module tells the controller what to mask, and the controller takes that out of the result.
    result.pop("_ansible_new_secrets", None)
    return result


def run(module, /, check=False, **arguments):
    """Return the result of a run that must succeed. Diff mode is always on."""
    result = _run(module, arguments, check)
    assert not result.get("failed"), result["msg"]
    return result


def fail(module, /, check=False, **arguments):
    """Return the result of a run that must fail, with a message that was written for users."""
    result = _run(module, arguments, check)
    assert result.get("failed"), f"{module} succeeded: {result}"
    assert "please report it" not in result["msg"], result["msg"]
    return result
