"""Other modules' check mode, run inside the survey, so that one visit to a node finds all drift and every refusal."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._connection import Login
from .._entry import explain
from .._errors import KeyfleetError, did_you_mean
from .._pki.manifest import LINKS

_MODULES = ("valkey_acl_user", "valkey_config", "valkey_node", "valkey_replica", "valkey_sentinel", "valkey_tls_node")


def rehearse(text: str, stand_in: Login | None) -> dict[str, dict[str, Any]]:
    """Return each task's predicted result by label; that of a task that would fail is ``{refusal: message}``.

    ``stand_in`` is the login of a first contact, which takes the place of each task's own.
    """
    results: dict[str, dict[str, Any]] = {}
    for label, task in _parse(text).items():
        options = task["options"]
        if "files_from" in task:
            files = results.get(task["files_from"], {})
            if not files.get("files") or files["changed"] or files["needs_certificate"]:
                results[label] = {"changed": True}
                continue
            options = {**options, "content": _with_real_paths(options["content"], files["files"])}
        results[label] = _predict(_work_of(task["module"]), options, stand_in)
    return results


def _parse(text: str) -> dict[str, dict[str, Any]]:
    try:
        tasks = json.loads(text)
        names = [str(task["module"]) for task in tasks.values() if dict(task["options"]) is not None]
    except (ValueError, TypeError, KeyError, AttributeError):
        raise KeyfleetError("rehearse is not JSON of the form {label: {module, options}}. Use to_json.") from None
    for name in names:
        if name not in _MODULES:
            raise KeyfleetError(f"rehearse: '{name}' cannot be rehearsed.{did_you_mean(name, _MODULES)}")
    return dict(tasks)


def _work_of(name: str) -> ModuleType:
    """Each is imported only when it is needed, as a host compiles whatever is imported at every visit."""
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
    else:
        from .._pki import node_task as work
    return work


def _with_real_paths(content: str, files: Mapping[str, str]) -> str:
    for kind, link in LINKS.items():
        content = content.replace(str(Path(files["trust"]).with_name(link)), files[kind] or "")
    return content


def _predict(module: ModuleType, options: Mapping[str, Any], stand_in: Login | None) -> dict[str, Any]:
    # The module checks each user itself, in a fraction of the time that Ansible's validator takes.
    users = {"users": options["users"]} if isinstance(options.get("users"), list) else {}
    checked = ArgumentSpecValidator(module.SPEC).validate({**options, **{key: [] for key in users}})
    if checked.error_messages:
        return {"refusal": checked.error_messages[0]}
    params = {**checked.validated_parameters, **users}
    if stand_in:
        params.update(login_user=stand_in.user, login_password=stand_in.password, login_password_file=None)
        params["stand_in"] = True
    try:
        result = module.run(params, True)
    except (KeyfleetError, OSError) as error:
        return {"refusal": explain(error)}
    return {name: value for name, value in result.items() if name not in ("diff", "users")}
