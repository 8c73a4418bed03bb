"""What valkey_cluster has to do to a node, given what was declared and what the node knows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._errors import KeyfleetError
from .nodes import ailment, is_alone, label
from .peers import Peer
from .slots import compress, expand, spell


@dataclass
class Steps:
    """Either what was declared, or the part of it that is left to do."""

    forget: list[str] = field(default_factory=list)
    config_epoch: int | None = None
    slots: list[list[int]] = field(default_factory=list)
    meet: list[Peer] = field(default_factory=list)
    replica_of: Peer | None = None
    promote: bool = False

    def describe(self) -> list[str]:
        """Return a line for each step, in the order in which they are taken."""
        lines = [f"forget {node_id}" for node_id in self.forget]
        lines += [f"set the config epoch to {self.config_epoch}"] if self.config_epoch else []
        lines += [f"claim slots {', '.join(spell(self.slots))}"] if self.slots else []
        lines += [f"meet {peer}" for peer in self.meet]
        lines += [f"replicate {self.replica_of}"] if self.replica_of else []
        return lines + (["take over from the primary"] if self.promote else [])


def remaining(declared: Steps, view: Mapping[str, Any]) -> Steps:
    """Leave out what is done, and what belongs to the cluster once it is set: owners of slots, roles and epochs."""
    owned = expand(ranges for node in view["nodes"] for ranges in node["slots"])
    fresh = len(view["nodes"]) == 1 and not view["config_epoch"]
    return Steps(
        forget=[node["id"] for node in view["nodes"] if node["id"] in declared.forget],
        config_epoch=declared.config_epoch if fresh else None,
        slots=compress(expand(declared.slots) - owned),
        meet=[peer for peer in declared.meet if not peer.find(view)],
        replica_of=declared.replica_of if view["role"] == "primary" and not view["slots"] else None,
        promote=declared.promote and view["role"] == "replica",
    )


def require_safe(steps: Steps, view: Mapping[str, Any], has_keys: bool, where: str) -> None:
    """Refuse steps that would lose data, or cannot work."""
    if has_keys and steps.describe() and (is_alone(view) or steps.replica_of):
        raise KeyfleetError(
            f"{where} holds keys, which joining a cluster or a shard could delete, so nothing was changed. "
            "Move the data elsewhere and empty the node, or use another node."
        )
    for node in (node for node in view["nodes"] if node["id"] in steps.forget):
        if node["slots"] or not ailment(node):
            why = "owns slots, which would be left without an owner" if node["slots"] else "is in good health"
            raise KeyfleetError(f"forget: {label(node)} {why}. Only a failed node without slots is forgotten.")
    if steps.slots and view["role"] == "replica":
        raise KeyfleetError(
            f"{where} is a replica, so it cannot claim slots {', '.join(spell(steps.slots))}. Give them to a primary."
        )
    if steps.replica_of and (node := steps.replica_of.find(view)) and node["id"] == view["id"]:
        raise KeyfleetError(f"replica_of: {steps.replica_of} is the node at {where} itself. Name another node.")


def role_warnings(declared: Steps, steps: Steps, view: Mapping[str, Any]) -> list[str]:
    """Say so if the node keeps a role other than the declared one, as it does after a failover."""
    if not declared.replica_of or steps.replica_of:
        return []
    node = declared.replica_of.find(view)
    if node and node["id"] == view["primary_id"]:
        return []
    role = "owns slots" if view["slots"] else "replicates another primary"
    return [f"The node {role}, perhaps since a failover, so it was not made a replica of {declared.replica_of}."]
