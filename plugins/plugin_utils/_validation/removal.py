"""The reasons not to take hosts out of a fleet. ``rest`` is the fleet without them. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._cluster.nodes import canonical
from ...module_utils._errors import KeyfleetError, did_you_mean
from .._model.fleet import Fleet, Node
from .._model.removal import overlooked
from .._topology.leavers import Leaver
from .._topology.sentinel import check_sentinels, check_servers
from .._wording import by_message, name_some, refuse
from .coverage import require_all_members
from .fleet import require_manageable

_FEWEST_SHARDS = 3


def require_sound_request(fleet: Fleet) -> None:
    hosts = fleet.spec.inputs.members
    if not hosts:
        raise KeyfleetError("valkey_member is not set. Name the hosts to remove: -e valkey_member=HOST.")
    if set(fleet.members) <= set(hosts):
        raise KeyfleetError("valkey_member names every host, and remove_node never takes a fleet apart. Name fewer.")
    if all(spec.name in hosts for spec in fleet.specs):
        raise KeyfleetError("remove_node needs the hosts that stay, too. Run it without --limit or serial.")
    if fleet.spec.store.vanishes and (listed := [host for host in hosts if host in fleet.members]):
        raise KeyfleetError(
            f"The record that keeps {name_some(listed)} out would vanish with this AWX job's store. Set "
            "valkey_fleet_store_host; or run remove_node from a shell, and commit the store."
        )


def require_known(leavers: Sequence[Leaver], fleet: Fleet) -> None:
    """Only the store tells a misspelt name from one that was removed, so it has to be one that lasts."""
    unlisted = [each.name for each in leavers if not (each.in_group or each.listed or each.name in overlooked(fleet))]
    unknown = [name for name in unlisted if name not in fleet.inventory.match("all")]
    if unknown and not fleet.spec.store.vanishes:
        raise KeyfleetError(
            f"valkey_member: neither the inventory, the store nor any member knows '{unknown[0]}'."
            f"{did_you_mean(unknown[0], fleet.members)} Name one of the fleet's hosts: {name_some(fleet.members)}."
        )


def require_healthy_rest(rest: Fleet) -> None:
    if causes := by_message((host, " ".join(why.split())) for host, why in rest.uninspected.items()):
        raise KeyfleetError("\n".join([*causes, "remove_node needs every host that stays. Fix that, and run again."]))
    require_manageable(rest, roles=())
    require_all_members(rest, "remove_node")
    if not rest.store.exists and any(node.authorities for node in rest.nodes) and not rest.store.ca:
        raise KeyfleetError(f"There is no store at {rest.spec.store.place}. Restore it, or correct valkey_fleet_store.")
    if rest.spec.fleet.absent and rest.spec.topology.mode in ("sentinel", "cluster"):
        raise KeyfleetError(
            f"Every member has to forget a removed host, and {name_some(rest.spec.fleet.absent)} is in "
            "valkey_fleet_absent. Bring it back first; or, if it is gone for good too, add it to valkey_member."
        )
    refuse(
        (node.name, f"The {each.kind} is to stay, but is not running. Run site first.")
        for node, each in rest.instances()
        if not each.serving
    )


def refuse_leavers(leavers: Sequence[Leaver], fleet: Fleet) -> Iterator[tuple[str, str]]:
    for leaver in leavers:
        if any(each.owns_slots for each in leaver.listed) and not (leaver.node and leaver.node.main.serving):
            yield (
                leaver.name,
                "It is down and still owns slots, whose keys would be lost. Bring it back, or wait until a replica has "
                "taken over; where none does, run 'sudo keyfleet-cli cluster failover takeover' on one.",
            )
        if leaver.node:
            yield from ((leaver.name, reason) for reason in _refuse_node(leaver.node, fleet))


def _refuse_node(node: Node, fleet: Fleet) -> Iterator[str]:
    main, owner = node.main, node.main.state.record and node.main.state.record.host
    if owner != node.name and owner in fleet.members:
        yield f"This instance belongs to {owner}, which stays. Only take {node.name} out of the inventory."
    elif main.running and main.state.record is None:
        yield "A server runs here that the collection does not manage. Stop it yourself, and run again."
    elif stuck := next((each for each in node.instances.values() if each.running and not each.serving), None):
        yield (
            f"The {stuck.kind} runs, but the operator account cannot get in. {stuck.state.problem} If it is no "
            f"primary, run 'systemctl stop {stuck.state.service.name}' there, and then this playbook."
        )
    elif _is_only_copy(node, fleet) and not node.spec.allow_data_loss:
        yield (
            "No other server of the fleet has its keys, so clients would lose them. Move or back up the data, and "
            "set valkey_server_allow_data_loss: true."
        )


def _is_only_copy(node: Node, fleet: Fleet) -> bool:
    return fleet.spec.topology.mode == "standalone" and node.main.state.record is not None and node.server.has_data


def refuse_too_few_replicas(primaries: Sequence[Node], leavers: Sequence[Leaver]) -> Iterator[tuple[str, str]]:
    """A primary that leaves costs a replica too: the one that takes over."""
    names, gone = {each.name for each in leavers}, {place for each in leavers for place in each.places}
    for node in primaries:
        needed, replicas = int(node.server.state.settings.get("min-replicas-to-write", 0)), node.server.replicas
        left = sum((canonical(each.host), each.port) not in gone for each in replicas) - (node.name in names)
        if 0 <= left < min(needed, len(replicas)):
            yield (
                node.name,
                f"The primary would be left with {left} replica(s), and refuse writes, as min-replicas-to-write is "
                f"{needed}. First add a host, or lower that in valkey_server_settings; and run site.",
            )


def require_enough_sentinels(rest: Fleet, quorum: int) -> None:
    topology = rest.spec.topology
    if topology.sentinel_count < 3:
        raise KeyfleetError(
            f"Only {topology.sentinel_count} Sentinel(s) would be left, so no majority for a failover when one is "
            "down. First add a host with a Sentinel and run site, with dead hosts in valkey_fleet_absent."
        )
    try:
        check_sentinels(topology.sentinel_count, [node.host.machine for node in rest.nodes if node.sentinel], quorum)
        check_servers(rest.server_members)
    except KeyfleetError as error:
        raise KeyfleetError(f"The hosts that stay could not fail over. {error}") from None


def require_enough_shards(rest: Fleet, shards: int, vanishing: Sequence[str]) -> None:
    if shards < _FEWEST_SHARDS:
        raise KeyfleetError(
            f"Without {name_some(vanishing)} the cluster would have {shards} shard(s), and a failover takes "
            f"{_FEWEST_SHARDS}. First add a host and run site, so that a replica can take over."
        )
