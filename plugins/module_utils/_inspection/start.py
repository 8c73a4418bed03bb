"""The work of valkey_service: starting or restarting an instance, and waiting until it serves."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login, reading_only
from .._errors import BusyError, KeyfleetError, LoginError, NotListeningError
from .._node.footprint import Footprint
from .._node.service import keep_startup
from .._systemd import Service, enable, find_service, restart, start, terminate_again
from .._waiting import StillWaitingError
from .health import until_serving, wait_until_healthy

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "service": {"type": "list", "elements": "str", "required": True},
    "path": {"type": "path"},
    "restart": {"type": "bool", "default": False},
    "wait_timeout": {"type": "float", "default": 60.0},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    if not params["service"]:
        raise KeyfleetError("service is empty. Name the instance's systemd service.")
    login, service = Login.from_params(params), find_service(params["service"])
    if not service.exists:
        raise KeyfleetError(f"systemd has no service {service.name}. Install Valkey, or let valkey_node write a unit.")
    steps = {"enable": (enable, not service.enabled), "start": (start, not (service.is_running or _answers(login)))}
    if params["restart"]:
        steps = {"restart": (restart, True)}
    resumed = params.get("resume")
    changes = [name for name, (_step, due) in steps.items() if due and not resumed]
    if not check_mode:
        health_check = {**until_serving(params["wait_timeout"]), **(resumed or {})}
        try:
            if "restart" in changes:
                health_check["replaces"] = _prepare_restart(service, login)
            for name in changes:
                steps[name][0](service.name)
            if health_check["replaces"] and "restart" in changes and service.state == "deactivating":
                terminate_again(service.name)
            with reading_only():
                wait_until_healthy(login, {**params, "wait": health_check})
        except StillWaitingError as waiting:
            waiting.resume = {"replaces": health_check["replaces"]}
            raise
        except KeyfleetError as error:
            error.result["changed"] = bool(changes)
            raise
    diff = {"before": {"changes": []}, "after": {"changes": changes}}
    return {"changed": bool(changes), "changes": changes, "service": service.name, "diff": diff}


def _prepare_restart(service: Service, login: Login) -> str | None:
    """Lift systemd's timeouts, which a node from an earlier release still has. Return the running server's id."""
    keep_startup(Footprint((os.geteuid(), os.getegid()), check_mode=False), service, reload=service.needs_reload)
    with contextlib.suppress(NotListeningError), reading_only(), Client(login) as client:
        return client.info("server")["run_id"]
    return None


def _answers(login: Login) -> bool:
    """Beside a server that was started by hand, the unit would fail, and systemd would delete their socket."""
    try:
        with reading_only():
            Client(login).close()
    except KeyfleetError as error:
        return isinstance(error, (LoginError, BusyError))
    return True
