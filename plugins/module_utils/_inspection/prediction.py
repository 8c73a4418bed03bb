"""Runs other modules in check mode inside valkey_info, so that one execution finds all drift and every refusal."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from .._calls import call, with_real_paths
from .._connection import Login
from .._entry import explain
from .._errors import CutoverError, KeyfleetError, UnknownNameError, did_you_mean

_MODULES = ("valkey_acl_user", "valkey_config", "valkey_node", "valkey_replica", "valkey_sentinel", "valkey_tls_node")
_CALLS = ("server_modules",)
"""These have no module of their own."""


def predict(text: str, stand_in: Login | None) -> dict[str, dict[str, Any]]:
    """Return each task's predicted result by label; that of a task that would fail is ``{refusal: message}``.

    ``stand_in`` is the login of a first contact, which takes the place of each task's own.
    """
    results: dict[str, dict[str, Any]] = {}
    awaited: list[str] = []
    for label, task in _parse(text).items():
        options = task["options"]
        if "files_from" in task:
            files = results.get(task["files_from"], {})
            if not files.get("files") or files["changed"] or files["needs_certificate"]:
                results[label] = {"changed": True}
                continue
            options = with_real_paths(options, files["files"])
        left_out = ("users",) if task.get("diff") else ("users", "diff")
        result = _predict(work_of(task["module"]), options, stand_in, awaited)
        awaited += result.pop("awaited", ())
        results[label] = {name: value for name, value in result.items() if name not in left_out}
    return results


def _parse(text: str) -> dict[str, dict[str, Any]]:
    try:
        tasks = json.loads(text)
        names = [str(task["module"]) for task in tasks.values() if dict(task["options"]) is not None]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise KeyfleetError("rehearse is not JSON of the form {label: {module, options}}. Use to_json.") from None
    for name in names:
        if name not in (*_MODULES, *_CALLS):
            raise KeyfleetError(f"rehearse: '{name}' is not supported.{did_you_mean(name, _MODULES)}")
    return dict(tasks)


def work_of(name: str) -> ModuleType:
    """Each is imported only when it is needed, as a host compiles whatever is imported at every execution."""
    work: ModuleType
    if name == "valkey_acl_user":
        from .._acl import task as work
    elif name == "valkey_config":
        from .._config import task as work
    elif name == "valkey_node":
        from .._node import task as work
    elif name == "valkey_replica":
        from .._replication import task as work
    elif name == "valkey_sentinel":
        from .._sentinel import task as work
    elif name == "valkey_tls_node":
        from .._pki import node_task as work
    elif name == "server_modules":
        from .._modules import task as work
    else:
        raise KeyfleetError(f"valkey_apply cannot call '{name}'. Add it to module_utils/_apply_any.py.")
    return work


def _predict(
    work: ModuleType, options: Mapping[str, Any], stand_in: Login | None, awaited: Sequence[str]
) -> dict[str, Any]:
    """``awaited`` are the names that the server will know once it has loaded its modules."""
    login: dict[str, Any] = {}
    if stand_in:
        login = {"login_user": stand_in.user, "login_password": stand_in.password, "login_password_file": None}
    try:
        return call(work, options, True, **login, stand_in=bool(stand_in))
    except (KeyfleetError, OSError) as error:
        if isinstance(error, UnknownNameError) and error.name in awaited:
            return {"changed": True, "awaits_modules": True}
        return {"refusal": explain(error), **({"cutover": True} if isinstance(error, CutoverError) else {})}
