"""Loading server modules ahead of all else, where declared rules or settings name what they bring. Pure."""

from __future__ import annotations

from dataclasses import replace

from ..._model.actions import OnNodes, Refuse
from ..._model.fleet import Fleet, Node
from ..._model.plan import Change, Plan
from ..._resources.config import Modules
from ..._wording import by_message, name_some
from . import restart_rules, rolling


def load_first(fleet: Fleet) -> Plan:
    """Until then, the server could not be asked about those users and settings."""
    nodes = [node for node in fleet.servers if node.server.awaits_modules and node.server.state.logged_in]
    if not nodes:
        return Plan()
    waiting = [node for node in nodes if node.server.predicted("modules").pending_restart]
    unasked = [node for node in waiting if node.server.state.in_service and not node.spec.allow_restart]
    calls = OnNodes.of("Load the server modules", {node.name: [Modules()] for node in nodes})
    changes = [
        Change(node.name, f"load modules: {name_some(names)}")
        for node in nodes
        if (names := node.server.predicted("modules").changes)
    ]
    if unasked:
        message = "\n".join(by_message((node.name, needs_restart(node)) for node in unasked))
        return Plan([calls, Refuse(message)], changes=changes)
    restart_rules.require_restartable(fleet, waiting, settings_apply_first=False)
    restarts = [replace(each, rewrites=[Modules()]) for each in rolling.server_restarts(fleet, waiting)]
    changes += [Change(each.host, "restart the server") for each in restarts]
    return Plan([calls, *(rolling.roll(fleet, restarts) if restarts else [])], changes=changes)


def needs_restart(node: Node) -> str:
    names = name_some(node.server.predicted("modules").pending_restart)
    return (
        f"Declared rules or settings need {names}, which is in the server's file and loads at its next start. Set "
        "valkey_server_allow_restart: true; or run restart, and then site."
    )
