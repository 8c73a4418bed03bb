"""What is left to do to make the inspected hosts one cluster, in the options of valkey_cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._cluster.nodes import canonical, endpoints, is_alone, label
from ...module_utils._cluster.slots import SLOTS, spell
from ...module_utils._errors import KeyfleetError
from .cluster_census import Census, take_census
from .cluster_layout import REPLICAS_VARIABLE, choose_ready, lay_out, require_one_zone_a_machine
from .cluster_placement import Shard, place_replicas
from .member import Member

Plan = dict[str, dict[str, Any]]


def plan_cluster(members: Sequence[Member], *, replicas_per_shard: int, whole: bool, shards: int | None = None) -> Plan:
    """Return ``forget``, ``slots``, ``config_epoch``, ``meet`` and ``replica_of`` by host, for the hosts that need any.

    A stopped member gets no steps, since only the running server can say what it is: plan again once it runs.
    Where a cluster has fewer ``shards`` than declared, new hosts become primaries without slots, and their replicas.
    """
    if replicas_per_shard < 0:
        raise KeyfleetError(f"{REPLICAS_VARIABLE} is {replicas_per_shard}. Give 0 or more.")
    require_one_zone_a_machine(members)
    census = take_census(members)
    covered = len(census.owners) == SLOTS
    _refuse_data(members, census, covered)
    stopped = [member for member in members if member.set_up and not member.running]
    if not covered and any(member.has_data or census.lists(member) or not whole for member in stopped):
        return {}
    if not whole and not (covered and len(set(census.owners.values())) == 1):
        raise KeyfleetError(
            "This run covers part of the fleet, and none of its hosts is a member of a complete cluster. To form the "
            "cluster, run on the whole fleet, without --limit, serial or valkey_fleet_partial. To add a host to one "
            "that exists, include a member in the run, and all primaries if you can."
        )
    if covered:
        _refuse_lone_owner(members)
        ranges: dict[str, list[int]] = {}
        primaries = [member for member in members if _leads_a_shard(member)]
    else:
        _refuse_unseen_owners(members, census)
        ranges = lay_out(members, replicas_per_shard, shards)
        primaries = [member for member in members if member.name in ranges]
    present = [member for member in members if member.running or not (member.set_up and census.lists(member))]
    ready = _ready(present, primaries, census, shards, replicas_per_shard) if covered and shards else []
    parts = (
        _forgettings(members, census),
        _claims(primaries if ranges else [], ranges),
        _meetings(present, primaries, census),
        _replicas(present, [*primaries, *ready], census, replicas_per_shard, forming=not covered),
    )
    plan: Plan = {}
    for part in parts:
        for name, steps in part.items():
            plan.setdefault(name, {}).update(steps)
    return plan


def _leads_a_shard(member: Member) -> bool:
    """One that imports its first slot holds keys before it owns any."""
    view = member.cluster
    return bool(view and view["role"] == "primary" and (view["slots"] or view.get("open_slots")))


def _ready(
    members: Sequence[Member], primaries: Sequence[Member], census: Census, shards: int, wanted: int
) -> list[Member]:
    """Return the hosts to keep for new shards. The shards that serve get their replicas first."""
    inspected = {member.cluster["id"] for member in members if member.cluster}
    unseen = [node for key, node in census.nodes.items() if key not in inspected]
    alive = [node for node in unseen if not {"fail", "noaddr"} & set(node["flags"])]
    serving = len(primaries) + sum(bool(node["slots"]) for node in unseen)
    waiting = sum(not (node["slots"] or node["primary_id"]) for node in alive)
    spare = len(members) + len(alive) - serving * (wanted + 1)
    idle = [host for host in members if not (_leads_a_shard(host) or (host.cluster and host.cluster["primary_id"]))]
    return choose_ready(members, primaries, idle, min(shards - serving, spare) - waiting, wanted)


def _refuse_data(members: Sequence[Member], census: Census, covered: bool) -> None:
    # With every host set up and no cluster in sight, the stopped ones may well be that cluster.
    doubt = not covered and all(member.set_up for member in members)
    for member in (member for member in members if member.has_data):
        view = member.cluster
        if member.running and (not view or is_alone(view) or not (_leads_a_shard(member) or view["primary_id"])):
            raise KeyfleetError(
                f"{member.name} holds keys and is in no shard of the cluster. Joining could delete them, so it is "
                "refused. Move the data elsewhere and empty the node, or take the host out of the fleet."
            )
        if not member.running and not census.lists(member) and not doubt:
            raise KeyfleetError(
                f"{member.name} is stopped and has data files, and no running member knows it. If it is a member or "
                "holds no keys, start it and run again. Otherwise move the files away, or take it out of the fleet."
            )


def _refuse_lone_owner(members: Sequence[Member]) -> None:
    for member in members:
        if member.cluster and member.cluster["slots"] == [[0, SLOTS - 1]] and is_alone(member.cluster):
            raise KeyfleetError(
                f"{member.name} is alone and owns every slot. site moves no slots, so the cluster would have one "
                "shard and could not fail over. Run CLUSTER RESET on it, then run again."
            )


def _refuse_unseen_owners(members: Sequence[Member], census: Census) -> None:
    inspected = {member.cluster["id"] for member in members if member.cluster}
    for node_id, node in census.nodes.items():
        if node["slots"] and node_id not in inspected:
            raise KeyfleetError(
                f"Some slots have no owner, and others belong to {label(node)}, which this run has not inspected. "
                "Bring that node back into the run, or assign the missing slots with the module valkey_cluster."
            )


def _forgettings(members: Sequence[Member], census: Census) -> Plan:
    """A rebuilt host comes back under a new id. Its old one is failed for ever, since the address answers otherwise."""
    views = {member.name: member.cluster for member in members if member.cluster}
    taken = {(canonical(member.address), member.port) for member in members if member.cluster}
    current = {view["id"] for view in views.values()}
    replaced = sorted(
        node_id
        for node_id, node in census.nodes.items()
        if node_id not in current and not node["slots"] and ("noaddr" in node["flags"] or taken & endpoints(node))
    )
    return {name: {"forget": replaced} for name, view in views.items() if replaced and len(view["nodes"]) > 1}


def _claims(primaries: Sequence[Member], ranges: Mapping[str, list[int]]) -> Plan:
    plan: Plan = {}
    epochs = {first: epoch for epoch, (first, last) in enumerate(sorted(ranges.values()), 1)}
    for host in primaries:
        view = host.cluster
        if not view or not view["slots"]:
            plan[host.name] = {"slots": spell([ranges[host.name]])}
            if not view or (len(view["nodes"]) == 1 and not view["config_epoch"]):
                plan[host.name]["config_epoch"] = epochs[ranges[host.name][0]]
    return plan


def _meetings(members: Sequence[Member], primaries: Sequence[Member], census: Census) -> Plan:
    """Everyone who has not done so meets one member, of the largest group that owns slots."""
    sizes, owning = Counter(census.groups.values()), set(census.owners.values())
    seeds = [host for host in members if census.groups.get(host.name) in owning]
    seed = max(seeds, key=lambda host: sizes[census.groups[host.name]]) if seeds else primaries[0]
    group = census.groups.get(seed.name, seed.name)
    return {
        host.name: {"meet": [{"host": seed.address, "port": seed.port, "bus_port": seed.bus_port}]}
        for host in members
        if census.groups.get(host.name, host.name) != group
    }


def _replicas(
    members: Sequence[Member], primaries: Sequence[Member], census: Census, wanted: int, *, forming: bool
) -> Plan:
    """Only inspected primaries take replicas, since the machine of any other is unknown."""
    sizes = Counter(node["primary_id"] for node in census.nodes.values() if not {"fail", "noaddr"} & set(node["flags"]))
    shards = {host.name: Shard(host, sizes[host.cluster["id"]] if host.cluster else 0) for host in primaries}
    by_id = {host.cluster["id"]: shards[host.name] for host in primaries if host.cluster}
    free = []
    for host in members:
        if host.cluster and host.cluster["primary_id"] in by_id:
            by_id[host.cluster["primary_id"]].replicas.append(host)
        elif host.name not in shards and not (host.cluster and host.cluster["role"] == "replica"):
            free.append(host)
    placed = place_replicas(list(shards.values()), free, wanted)
    if homeless := next((host for host in free if host.name not in placed), None):
        raise KeyfleetError(
            f"{homeless.name} cannot become a replica: no primary in this run is on another machine. Include such a "
            f"primary in the run, or move the host. A new cluster on one machine needs {REPLICAS_VARIABLE} at 0."
        )
    if forming and (short := next((shard for shard in shards.values() if shard.size < wanted), None)):
        raise KeyfleetError(
            f"{short.primary.name} would get {short.size} of {wanted} replicas, as too many hosts share its machine. "
            "Spread the hosts evenly over more machines."
        )
    return {name: {"replica_of": {"host": host.address, "port": host.port}} for name, host in placed.items()}
