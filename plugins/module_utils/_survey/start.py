"""The work of valkey_service: starting an instance, and waiting until it serves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login, reading_only
from .._errors import KeyfleetError, LoginError
from .._systemd import enable, find_service, start
from .gate import pass_gate, until_serving

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "service": {"type": "list", "elements": "str", "required": True},
    "path": {"type": "path"},
    "wait_timeout": {"type": "float", "default": 60.0},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    if not params["service"]:
        raise KeyfleetError("service is empty. Name the instance's systemd service.")
    login, service = Login.from_params(params), find_service(params["service"])
    if not service.exists:
        raise KeyfleetError(f"systemd has no service {service.name}. Install Valkey, or let valkey_node write a unit.")
    steps = {"enable": (enable, not service.enabled), "start": (start, not (service.is_running or _answers(login)))}
    changes = [name for name, (_step, due) in steps.items() if due]
    if not check_mode:
        try:
            for name in changes:
                steps[name][0](service.name)
            with reading_only():
                pass_gate(login, {**params, "wait": until_serving(params["wait_timeout"])})
        except KeyfleetError as error:
            error.result["changed"] = bool(changes)
            raise
    diff = {"before": {"changes": []}, "after": {"changes": changes}}
    return {"changed": bool(changes), "changes": changes, "service": service.name, "diff": diff}


def _answers(login: Login) -> bool:
    """Beside a server that was started by hand, the unit would fail, and systemd would delete their socket."""
    try:
        with reading_only():
            Client(login).close()
    except KeyfleetError as error:
        return isinstance(error, LoginError)
    return True
