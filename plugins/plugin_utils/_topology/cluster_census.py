"""One picture of the cluster from the views of its inspected members.

Every view lists every node, so reading them all would be quadratic. A member is believed about itself, and a whole
view is read only from a member that no earlier view has listed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...module_utils._cluster.nodes import Node, canonical, endpoints
from ...module_utils._cluster.slots import expand
from ...module_utils._errors import KeyfleetError
from .member import Member


@dataclass
class Census:
    """A group is a set of nodes that have met, and goes by the name of one of its members."""

    nodes: dict[str, Node] = field(default_factory=dict)
    """By id, inspected or not."""
    groups: dict[str, str] = field(default_factory=dict)
    """The group of each running cluster node, by member name."""
    owners: dict[int, str] = field(default_factory=dict)
    """The group that owns each slot, if any does."""
    addresses: set[tuple[str, int]] = field(default_factory=set)

    def lists(self, member: Member) -> bool:
        """Whether some view has a node at the member's address."""
        return (canonical(member.address), member.port) in self.addresses


def take_census(members: Sequence[Member]) -> Census:
    """Merge the views, refusing members of separate clusters."""
    census = Census()
    group_of: dict[str, str] = {}
    views = {member.name: member.cluster for member in members if member.cluster}
    for name in sorted(views, key=lambda name: -len(views[name]["nodes"])):
        view = views[name]
        # Others go on listing a node that was reset, which has to meet them again.
        group = name if len(view["nodes"]) == 1 else group_of.get(view["id"], "")
        if group in ("", name):
            known = [node for node in view["nodes"] if "handshake" not in node["flags"]]
            group = group or next((group_of[node["id"]] for node in known if node["id"] in group_of), name)
            for node in known:
                census.nodes.setdefault(node["id"], node)
                group_of.setdefault(node["id"], group)
        census.groups[name] = group_of[view["id"]] = group
        own = {"slots": view["slots"], "primary_id": view["primary_id"], "flags": [view["role"]]}
        census.nodes[view["id"]] = {**census.nodes[view["id"]], **own}
    for node_id, node in census.nodes.items():
        census.addresses |= endpoints(node)
        _record_slots(census, group_of[node_id], node)
    return census


def _record_slots(census: Census, group: str, node: Node) -> None:
    for slot in sorted(expand(node["slots"])):
        # Within a group, two claims are a failover that gossip is about to resolve.
        rival = census.owners.setdefault(slot, group)
        if rival != group:
            raise KeyfleetError(
                f"{rival} and {group} are in two separate clusters: both have an owner for slot {slot}, so joining "
                "them would lose data. Give each cluster a fleet of its own, or empty the nodes of one and run "
                "CLUSTER RESET on them."
            )
