"""The call ``packages`` of valkey_apply: the versions that are installed, and those that would be."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from . import apt, dnf

SPEC: dict[str, Any] = {
    "manager": {"type": "str", "choices": ["apt", "dnf"], "required": True},
    "required": {"type": "list", "elements": "str", "required": True},
    "optional": {"type": "list", "elements": "str", "default": []},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Newer package lists do not count as a change."""
    names = params["required"], params["optional"]
    offers = apt.ask(*names, check_mode) if params["manager"] == "apt" else dnf.ask(*names)
    return {"changed": False, **asdict(offers), "warnings": [offers.problem] if offers.problem else []}
