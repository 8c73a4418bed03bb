"""The actions with which valkey_topology links the nodes, in the order that each needs of the one before. Pure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict

from ..._model.actions import Action, Call, OnAllNodes, OnNodes
from ..._model.fleet import Fleet, Node
from ..._resources.config import SentinelFile
from ..._resources.connections import Disconnection
from ..._resources.inspection import Handshakes, UpstreamLogin
from ..._resources.links import ClusterStep, Link, Replicate
from ..._resources.node import SetUp
from ..._resources.service import Start
from ..._resources.users import Users
from ..._topology.links import NodeLinks, former_link_users
from .links import check_trust, reconnect, wait_for_links


def link_nodes(fleet: Fleet, plans: Mapping[str, NodeLinks], departed: int) -> list[Action]:
    starts = {host: _start_sentinel(fleet.by_name[host]) for host, plan in plans.items() if plan.start_sentinel}
    tries = {host: [UpstreamLogin()] for host, plan in plans.items() if plan.peers and fleet.spec.topology.upstream}
    meetings = {
        host: [ClusterStep({"meet": [asdict(each) for each in plan.join.meet], "wait_timeout": 20})]
        for host, plan in plans.items()
        if plan.join.meet
    }
    joining = "claim slots" if fleet.spec.topology.mode == "cluster" else "replicate the primary"
    following = "Replicate a shard" if fleet.spec.topology.mode == "cluster" else "Monitor the primary"
    former = former_link_users(fleet)
    closings = {node.name: [Disconnection(links_of=former)] for node in fleet.servers if former}
    return [
        OnNodes.of("Start the Sentinels", starts),
        *check_trust({host: Handshakes(plan.peers) for host, plan in plans.items()}),
        OnAllNodes.of("Log in to the upstream", tries),
        OnAllNodes.of(f"Set the logins to peers, and {joining}", {host: _join(plan) for host, plan in plans.items()}),
        OnAllNodes.of("Meet the cluster", meetings),
        OnAllNodes.of(following, {host: _follow(plan) for host, plan in plans.items()}),
        OnAllNodes.of("Close the links that are still logged in as another user", closings),
        *reconnect(fleet, sorted({name for plan in plans.values() for name in plan.reconnects})),
        wait_for_links(fleet, departed),
    ]


def _start_sentinel(node: Node) -> list[Call]:
    if node.instances["sentinel"].serving:
        return [Start("sentinel"), Users("sentinel")]
    return [SentinelFile(), Start("sentinel"), SetUp("sentinel"), Users("sentinel")]


def _join(plan: NodeLinks) -> list[Call]:
    join = plan.join
    calls: list[Call] = [Link(kind) for kind in plan.logins]
    calls += [Replicate(join.primary)] if join.primary else []
    calls += [ClusterStep({"forget": join.forget})] if join.forget else []
    calls += [ClusterStep({"slots": join.slots, "config_epoch": join.config_epoch})] if join.slots else []
    return calls


def _follow(plan: NodeLinks) -> list[Call]:
    calls: list[Call] = [ClusterStep({"replica_of": plan.join.replica_of.as_dict()})] if plan.join.replica_of else []
    return [*calls, *([Link("sentinel", monitor=plan.monitor)] if plan.monitor else [])]
