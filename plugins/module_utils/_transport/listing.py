"""What valkey_transport says about an instance when no stage is asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._config.plan import file_differences
from .._rotation.connections import describe as describe_connection
from .._sentinel.stored import primaries
from . import bus, connections
from .instance import Instance
from .stages import DEFAULTS, directives, stage_of

_CAP = 50


def describe(instance: Instance, found: Mapping[str, list[connections.Fields]] | None) -> dict[str, Any]:
    """``found`` has the connections by port, and is None for a stopped instance."""
    by_port = found or {"plain": [], "tls": []}
    view = instance.view
    role = "replica" if instance.primary else "primary"
    return {
        "changed": False,
        "running": found is not None,
        "path": str(instance.document.path),
        "stage": instance.stage,
        "stored_stage": stage_of(instance.stored, instance.clustered),
        "agree": _agrees(instance),
        "ports": instance.ports,
        "role": "sentinel" if instance.kind == "sentinel" else role,
        "primary": instance.primary.as_dict() if instance.primary else None,
        "monitored": sorted(primaries(instance.document)),
        "cluster": view and {"id": view["id"], "primary_id": view["primary_id"], "members": len(view["nodes"])},
        "connections": {port: [describe_connection(one) for one in each[:_CAP]] for port, each in by_port.items()},
        "connection_counts": {port: len(each) for port, each in by_port.items()},
    }


def _agrees(instance: Instance) -> bool:
    """Whether both the instance and its file have all that belongs to its stage."""
    decided = directives(instance.kind, instance.clustered, instance.stage, *instance.ports.values())
    wanted = {name: value or DEFAULTS[name] for name, value in decided.items()}
    pins = {} if instance.stage == "plain" else bus.pins(instance)
    return not (
        file_differences({**wanted, **pins}, {**DEFAULTS, **instance.stored})
        or file_differences({**wanted}, instance.live)
        or instance.live.get(bus.PING_INTERVAL) == bus.HURRIED
        or (instance.kind == "server" and not instance.clustered and instance.primary != instance.stored_primary)
    )
