"""One module's work, called from another module: by valkey_info to predict it, and by valkey_apply to do it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values

from ._errors import KeyfleetError
from ._pki.manifest import LINKS


def call(work: ModuleType, options: Mapping[str, Any], check_mode: bool, **internal: Any) -> dict[str, Any]:
    """Validate the options as Ansible would, and run the work. ``internal`` parameters are added unchecked."""
    # valkey_acl_user checks each user itself, in a fraction of the time that Ansible's validator takes.
    users = {"users": options["users"]} if "purge" in work.SPEC and isinstance(options.get("users"), list) else {}
    constraints = {name: each for name, each in getattr(work, "CONSTRAINTS", {}).items() if name != "withheld"}
    validator = ArgumentSpecValidator(work.SPEC, **constraints)
    checked = validator.validate({**options, **{key: [] for key in users}})
    if checked.error_messages:
        raise KeyfleetError(checked.error_messages[0])
    params = {**checked.validated_parameters, **users, **internal}
    # As Ansible would: a text from another server, such as Vault, may quote an option that has no_log.
    try:
        result: dict[str, Any] = work.run(params, check_mode)
    except KeyfleetError as error:
        error.args = (remove_values(str(error), set(_no_log_values(work.SPEC, params))),)
        raise
    if result.get("warnings"):
        result["warnings"] = remove_values(result["warnings"], set(_no_log_values(work.SPEC, params)))
    return result


def _no_log_values(spec: Mapping[str, Any], params: Mapping[str, Any]) -> Iterator[str]:
    for name, option in spec.items():
        values = params[name] if isinstance(params.get(name), list) else [params.get(name)]
        for value in filter(None, values):
            if option.get("no_log"):
                yield str(value)
            elif "options" in option:
                yield from _no_log_values(option["options"], value)


def with_real_paths(options: Mapping[str, Any], files: Mapping[str, str | None]) -> dict[str, Any]:
    """Put the ``files`` that valkey_tls_node returned where ``content`` names their links, such as node.crt."""
    content = options["content"]
    for kind, link in LINKS.items():
        content = content.replace(str(Path(str(files["trust"])).with_name(link)), files[kind] or "")
    return {**options, "content": content}
