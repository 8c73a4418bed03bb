"""Other modules' check mode, run inside the survey, so that one visit to a node finds all drift and every refusal."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from .._acl import task as acl_user
from .._config import task as config
from .._connection import Login
from .._entry import explain
from .._errors import KeyfleetError, did_you_mean
from .._node import task as node
from .._pki import node_task as tls_node
from .._pki.manifest import LINKS
from .._replication import task as replica
from .._sentinel import task as sentinel

_MODULES: dict[str, ModuleType] = {
    "valkey_acl_user": acl_user,
    "valkey_config": config,
    "valkey_node": node,
    "valkey_replica": replica,
    "valkey_sentinel": sentinel,
    "valkey_tls_node": tls_node,
}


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
        results[label] = _predict(_MODULES[task["module"]], options, stand_in)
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


def _with_real_paths(content: str, files: Mapping[str, str]) -> str:
    for kind, link in LINKS.items():
        content = content.replace(str(Path(files["trust"]).with_name(link)), files[kind] or "")
    return content


def _predict(module: ModuleType, options: Mapping[str, Any], stand_in: Login | None) -> dict[str, Any]:
    checked = ArgumentSpecValidator(module.SPEC).validate(dict(options))
    if checked.error_messages:
        return {"refusal": checked.error_messages[0]}
    params = checked.validated_parameters
    if stand_in:
        params.update(login_user=stand_in.user, login_password=stand_in.password, login_password_file=None)
        params["stand_in"] = True
    try:
        result = module.run(params, True)
    except (KeyfleetError, OSError) as error:
        return {"refusal": explain(error)}
    return {name: value for name, value in result.items() if name not in ("diff", "users")}
