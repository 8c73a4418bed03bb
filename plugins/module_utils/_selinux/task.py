"""The call ``selinux_ports`` of valkey_apply: letting Valkey listen on ports, and dial them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .tools import label_port

SPEC: dict[str, Any] = {"ports": {"type": "list", "elements": "int", "required": True}}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    for port in () if check_mode else params["ports"]:
        label_port(port)
    return {"changed": True}
