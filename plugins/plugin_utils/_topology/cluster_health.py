"""What is wrong with a cluster that serves: uneven primaries. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._node.record import DEFAULT_INSTANCE
from .._model.fleet import Node
from .._model.state import ClusterView
from .._wording import name_some
from .cluster_spread import crowded_machine, plan_promotions
from .member import Member


def promotions(nodes: Sequence[Node]) -> list[str]:
    """Return the hosts whose promotion spreads the primaries."""
    return [member.name for member in plan_promotions([Member.of(node) for node in nodes])]


def describe_spread(nodes: Sequence[Node]) -> str | None:
    """Return what is wrong with where the primaries are, and what to do."""
    crowded = [member.name for member in crowded_machine([Member.of(node) for node in nodes])]
    problem = "The primaries are not spread evenly over the machines and zones."
    if crowded:
        problem = f"The primaries {name_some(crowded)} share a machine, whose loss would leave too few for a failover."
    by_name = {node.name: node for node in nodes}
    if commands := [f"'{_cli(by_name[name])} cluster failover' on {name}" for name in promotions(nodes)]:
        return f"{problem} Run rebalance, or {name_some(commands)}."
    return f"{problem} No failover can spread them: add replicas on other machines." if crowded else None


def describe_slots(nodes: Sequence[Node], shards: int) -> list[str]:
    """Return what only rebalance puts right, in a cluster that has this many shards."""
    declared = nodes[0].spec.topology.shards
    views = ((node.name, node.server.state.cluster) for node in nodes)
    opened = [name for name, view in views if view and view["role"] == "primary" and view.get("open_slots")]
    lines = [f"WARNING: A move has left slots open on {name_some(opened)}. Run rebalance."] if opened else []
    if declared and shards and declared != shards:
        lines.append(f"valkey_topology_shards is {declared}, and {shards} have slots. Run rebalance to move them.")
    return lines


def cluster_view(nodes: Sequence[Node]) -> ClusterView | None:
    """Return the view that lists most nodes, as a new member's lists only itself."""
    return max(filter(None, (node.main.state.cluster for node in nodes)), key=_size, default=None)


def _size(view: ClusterView) -> int:
    return len(view["nodes"])


def _cli(node: Node) -> str:
    instance = node.spec.instance
    return "sudo keyfleet-cli" + ("" if instance == DEFAULT_INSTANCE else f" --instance {instance}")
