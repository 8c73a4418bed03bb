"""valkey_server_modules: the modules that a data server loads. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._errors import KeyfleetError, did_you_mean
from ...module_utils._modules.plan import Module
from .._model.spec import ServerModule
from .instances import is_valid_path

_KEYS = ("path", "args")


def build_modules(variables: Mapping[str, Any]) -> list[ServerModule]:
    modules: dict[str, ServerModule] = {}
    for number, entry in enumerate(variables["valkey_server_modules"], 1):
        try:
            module = _build(entry)
            if modules.setdefault(Module(module.path).name, module) is not module:
                raise KeyfleetError("an earlier entry has a file of the same name. Keep one.")
        except KeyfleetError as error:
            raise KeyfleetError(f"valkey_server_modules, entry {number}: {error}") from None
    return list(modules.values())


def _build(entry: Mapping[str, Any]) -> ServerModule:
    if unknown := next((key for key in entry if key not in _KEYS), None):
        raise KeyfleetError(f"there is no key '{unknown}'.{did_you_mean(str(unknown), _KEYS)} The keys are path, args.")
    if not is_valid_path(entry.get("path")):
        raise KeyfleetError("path is missing or not valid. Give an absolute one outside /home, /root and /tmp.")
    args = [] if entry.get("args") is None else entry["args"]
    if not isinstance(args, list) or any(isinstance(each, bool) or not isinstance(each, (str, int)) for each in args):
        raise KeyfleetError("args is not valid. Give it a list, with one argument an item; put yes or no in quotes.")
    return ServerModule(str(entry["path"]).strip(), [str(each) for each in args])
