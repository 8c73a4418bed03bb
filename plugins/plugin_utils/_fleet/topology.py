"""What valkey_topology has to do on each node, from the planners of each topology. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._replication.address import Address
from .._topology.cluster import plan_cluster
from .._topology.member import Member
from .._topology.replication import current_primary, plan_replication
from .._topology.sentinel import check_sentinels
from .._topology.upstream import plan_upstream
from .node import Data, Node
from .passwords import LINK_ACCOUNT
from .trust import Peers, upstream_peers


def as_member(node: Node) -> Member:
    server, topology = node.server, node.declared["topology"]
    sentinel = node.instances.get("sentinel")
    return Member(
        name=node.name,
        address=node.declared["address"],
        port=server.declared["link_port"],
        bus_port=topology["bus_port"],
        machine=node.host["machine"],
        zone=topology["zone"],
        running=server.serving,
        has_data=server.has_data,
        replication=server.survey["replication"],
        cluster=server.survey["cluster"],
        sentinel_port=topology["sentinel_port"],
        sentinel=sentinel.survey["sentinel"] if sentinel else None,
        set_up=server.managed,
    )


def plan_topology(nodes: Sequence[Node], whole: bool) -> dict[str, dict[str, Any]]:
    """Return each host's part."""
    topology = nodes[0].declared["topology"]
    members = [as_member(node) for node in nodes]
    joins: Data = {}
    if topology["mode"] == "cluster":
        joins = plan_cluster(members, replicas_per_shard=topology["replicas_per_shard"], whole=whole)
    elif topology["upstream"]:
        joins = plan_upstream(members, Address.of(topology["upstream"]))
    elif topology["mode"] != "standalone":
        joins = plan_replication(members, first_primary=topology["primary"], whole=whole)
    primary = None
    if topology["mode"] == "sentinel":
        machines = [member.machine for member in members if member.sentinel_port]
        check_sentinels(topology["sentinel_count"], machines, topology["quorum"])
        targets = ({"host": join["primary_host"], "port": join["primary_port"]} for join in joins.values())
        primary = next(targets, None) or current_primary(members)
    peers, broken = Peers(members), sentinels_are_broken(nodes)
    plans = {}
    for node in nodes:
        join, sentinel = joins.get(node.name, {}), node.instances.get("sentinel")
        watching = bool(sentinel and (sentinel.survey["sentinel"] or {}).get(topology["sentinel_name"]))
        links = {kind: each for kind, each in node.instances.items() if _link_is_due(node, kind, whole)}
        moved = [kind for kind, each in links.items() if each.is_linked and each.rehearsal("link").get("login_changed")]
        plan = {
            "links": list(links),
            "reconnects": [LINK_ACCOUNT[kind] for kind in moved],
            "join": join,
            "start_sentinel": bool(sentinel and (not sentinel.serving or not sentinel.survey["service"]["enabled"])),
            "monitor": primary if sentinel and not watching else None,
            "unwell": topology["mode"] != "standalone" and _is_unwell(node, watched=not broken),
        }
        checks = plan["join"] or plan["monitor"] or plan["unwell"]
        chosen = upstream_peers(node.declared) or (peers.choose(node.name, join) if checks else [])
        plans[node.name] = {
            **plan,
            "peers": [] if node.server.declared["link_port"] != node.server.declared["tls_port"] else chosen,
        }
    return plans


def sentinels_are_broken(nodes: Sequence[Node]) -> bool:
    """Sentinels whose certificates no longer work pass no gate and have no quorum to protect, until they restart."""
    surveys = [node.instances["sentinel"].survey for node in nodes if "sentinel" in node.instances]
    return any((survey["handshake"] or {}).get("problem") for survey in surveys)


def health_gates(nodes: Sequence[Node], *, missing: int) -> dict[str, dict[str, Any]]:
    """Return valkey_info's ``wait`` by kind: these nodes are linked, and at most ``missing`` others are unwell."""
    topology = nodes[0].declared["topology"]
    sentinels = sum("sentinel" in node.instances for node in nodes)
    view = {"name": topology["sentinel_name"], "peers": max(sentinels - 1, 0), "replicas": len(nodes) - 1}
    # A link that fails shows in seconds. Only copying a large data set takes longer.
    syncs = any(node.server.has_data for node in nodes)
    gate = {"healthy": True, "seconds": nodes[0].declared["fleet"]["timeout"] if syncs else 30}
    return {
        "server": {**gate, "members": len(nodes), "missing": missing},
        "sentinel": {} if sentinels_are_broken(nodes) else {**gate, "sentinel": view},
    }


def describe_topology(plan: Data) -> list[str]:
    join = plan["join"]
    steps = {
        "start the Sentinel": plan["start_sentinel"],
        **{f"set the {kind}'s login to its peers": True for kind in plan["links"]},
        f"replicate {join.get('primary_host')}": "primary_host" in join,
        f"claim the slots {', '.join(join.get('slots', []))}": "slots" in join,
        "meet the cluster": "meet" in join,
        f"replicate {join.get('replica_of', {}).get('host')} in the cluster": "replica_of" in join,
        "monitor the primary": plan["monitor"],
        "wait for its links to come up": plan["unwell"] and not join,
    }
    return [step for step, due in steps.items() if due]


def _link_is_due(node: Node, kind: str, whole: bool) -> bool:
    """During an overlap, a link that exists moves to the new password only once every node is known to accept it."""
    instance = node.instances[kind]
    if "link" not in instance.survey["rehearsal"] or not instance.drifts("link"):
        return False
    overlap = len(node.declared["accounts"][LINK_ACCOUNT[kind]]) > 1
    return whole or not (overlap and instance.is_linked and instance.rehearsal("link").get("login_changed"))


def _is_unwell(node: Node, watched: bool) -> bool:
    seen, cluster = node.server.survey["replication"], node.server.survey["cluster"]
    sentinel = node.instances["sentinel"].survey["sentinel"] if watched and "sentinel" in node.instances else None
    return bool(
        (seen and seen["primary"] and not seen["link_up"])
        or (cluster and cluster["state"] != "ok")
        or any(not view["reachable"] for view in (sentinel or {}).values())
    )
