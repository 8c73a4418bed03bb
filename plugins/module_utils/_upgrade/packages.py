"""The call ``package_version`` of valkey_apply: choosing a version of Valkey's packages, or installing it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._node.service import stock_services_disabled
from .._packages import apt_versions, dnf_versions
from .._systemd import reload_units

SPEC: dict[str, Any] = {
    "manager": {"type": "str", "choices": ["apt", "dnf"], "required": True},
    "required": {"type": "list", "elements": "str"},
    "related": {"type": "list", "elements": "str", "default": []},
    "version": {"type": "str"},
    "keep_installed": {"type": "bool", "default": False},
    "install": {"type": "list", "elements": "str"},
}
# Under the first, systemctl ignores a package's scripts, however they call it. needrestart would act after them.
_NO_RESTARTS = {"SYSTEMD_OFFLINE": "1", "NEEDRESTART_SUSPEND": "1"}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Newer package lists do not count as a change."""
    if params["install"]:
        if not check_mode:
            _install(params["manager"], params["install"])
        return {"changed": True}
    manager = apt_versions if params["manager"] == "apt" else dnf_versions
    wanted = (params["keep_installed"] and manager.installed_version(params["related"])) or params["version"]
    choice = manager.choose(params["required"], params["related"], wanted, check_mode)
    return {"changed": False, **asdict(choice), "warnings": [choice.problem] if choice.problem else []}


def unpack(manager: str, packages: Sequence[str], directory: Path, check_mode: bool) -> None:
    (apt_versions.unpack if manager == "apt" else dnf_versions.unpack)(packages, directory, check_mode)


def _install(manager: str, packages: Sequence[str]) -> None:
    with stock_services_disabled():
        (apt_versions.install if manager == "apt" else dnf_versions.install)(packages, _NO_RESTARTS)
    reload_units()
