"""What one node knows about its cluster, and whether that is a healthy one."""

from __future__ import annotations

import re
from typing import Any

from .._connection import Client, parse_info
from .nodes import ailment, label, parse_nodes, parse_open_slots
from .slots import SLOTS, expand

_UNMIGRATABLE = re.compile(r"^module:name=([^,]*),(?!.*handle-atomic-slot-migration)", re.MULTILINE)


def observe(client: Client) -> dict[str, Any]:
    """Return the node's view, which is JSON and holds no secret. ``nodes`` includes the node itself."""
    commands = [["CLUSTER", "NODES"], ["CLUSTER", "SHARDS"], ["CLUSTER", "INFO"], ["INFO", "replication", "modules"]]
    listing, shards, *sections = client.call_many(commands)
    info = parse_info("\n".join(sections))
    nodes = parse_nodes(listing, shards)
    myself = next(node for node in nodes if "myself" in node["flags"])
    replica = "replica" in myself["flags"]
    return {
        "id": myself["id"],
        "role": "replica" if replica else "primary",
        "primary_id": myself["primary_id"],
        "primary_link": info.get("master_link_status", "down") if replica else None,
        "slots": myself["slots"],
        "open_slots": parse_open_slots(listing),
        "unmigratable_modules": _UNMIGRATABLE.findall(sections[-1]),
        "config_epoch": int(info["cluster_my_epoch"]),
        "state": info["cluster_state"],
        "nodes": nodes,
    }


def obstacle(client: Client, members: int | None = None, missing: int = 0) -> str | None:
    """Return what keeps the node from being part of a healthy cluster of at least ``members``, causes first.

    Up to ``missing`` nodes may be unwell.
    """
    view = observe(client)
    nodes = view["nodes"]
    ailing = [f"{label(node)} is {words}" for node in nodes if (words := ailment(node))]
    if len(ailing) > missing:
        return ", ".join(ailing[:3]) + (f", and {len(ailing) - 3} more nodes are unwell" if ailing[3:] else "")
    if members is not None and len(nodes) < members:
        return f"it knows {len(nodes)} of {members} nodes"
    if unowned := SLOTS - len(expand(owned for node in nodes for owned in node["slots"])):
        return f"{unowned} slots have no owner"
    if view["state"] != "ok":
        return f"the cluster's state is '{view['state']}'"
    if view["primary_link"] not in (None, "up"):
        return "the link to its primary is down"
    return None
