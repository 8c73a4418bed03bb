"""The work of valkey_cluster: observe, plan and refuse, which is all that check mode does; then act."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from .actions import Actor
from .observe import observe
from .peers import Peer
from .plan import Steps, remaining, require_safe, role_warnings
from .slots import parse_range

_ADDRESS = {"host": {"type": "str", "required": True}, "port": {"type": "int", "default": 6379}}
SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "forget": {"type": "list", "elements": "str"},
    "slots": {"type": "list", "elements": "str"},
    "config_epoch": {"type": "int"},
    "meet": {"type": "list", "elements": "dict", "options": {**_ADDRESS, "bus_port": {"type": "int"}}},
    "replica_of": {"type": "dict", "options": _ADDRESS},
    "promote": {"type": "bool", "default": False},
    "wait_timeout": {"type": "float", "default": 40.0},
}
_CONFLICTS = {
    ("slots", "meet"): "a node cannot tell which slots are owned while it joins. Use one task for each",
    ("slots", "replica_of"): "a replica owns no slots. Remove one of them",
    ("promote", "replica_of"): "they ask for opposite roles. Remove one of them",
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Take the declared steps that the node has not taken yet."""
    declared = _read(params)
    with Client(Login.from_params(params)) as client:
        where = client.login.address
        if client.info("cluster").get("cluster_enabled") != "1":
            raise KeyfleetError(f"{where} is not in cluster mode. Set 'cluster-enabled yes' and restart it.")
        view = observe(client)
        steps = remaining(declared, view)
        require_safe(steps, view, bool(client.info("keyspace")), where)
        warnings = role_warnings(declared, steps, view)
        lines = steps.describe()
        if lines and not check_mode:
            actor = Actor(client, params["wait_timeout"])
            try:
                actor.take(steps)
                view = observe(client)
            except KeyfleetError as error:
                raise KeyfleetError(str(error), changed=actor.changed) from None
    diff = {"before": "", "after": "".join(f"{line}\n" for line in lines), "after_header": where}
    return {"changed": bool(lines), "changes": lines, "cluster": view, "diff": diff, "warnings": warnings}


def _read(params: Mapping[str, Any]) -> Steps:
    for (first, second), reason in _CONFLICTS.items():
        if params[first] and params[second]:
            raise KeyfleetError(f"{first} and {second} are both set, but {reason}.")
    for name in ("config_epoch", "wait_timeout"):
        if params[name] is not None and not params[name] > 0:
            raise KeyfleetError(f"{name} is {params[name]:g}. Give a number above 0.")
    return Steps(
        forget=params["forget"] or [],
        config_epoch=params["config_epoch"],
        slots=[parse_range(text) for text in params["slots"] or []],
        meet=[Peer.from_option("meet", entry) for entry in params["meet"] or []],
        replica_of=Peer.from_option("replica_of", params["replica_of"]) if params["replica_of"] else None,
        promote=params["promote"],
    )
