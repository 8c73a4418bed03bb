"""switchover: move every primary off the hosts in valkey_member, losing no acknowledged write."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._errors import KeyfleetError, did_you_mean
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._resources.inspection import inspect
from .._resources.store import read_store
from .._topology import health, stale
from .._validation.coverage import require_all_members
from .._validation.fleet import require_manageable
from .._wording import name_some, refuse
from .shared import delivery, preview, summary, vacating

_NO_SUCCESSOR = (
    "No replica can take over from this primary. It needs one that is in sync, is not in valkey_member, and under "
    "Sentinel has a replica-priority above 0. Add or repair one with site, or name fewer hosts."
)


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        _require_sound_request(fleet)
        return Plan([read_store(fleet), inspect(predict=False)], then=["switch"])
    if request.phase in delivery.PHASES:
        return delivery.plan(fleet, replace(request, roles=["client"]), delivery.Scope())
    require_manageable(fleet, roles=())
    require_all_members(fleet, "switchover")
    if request.phase == "switch":
        return _switch(fleet, request)
    if request.phase == "finish":
        return _finish(fleet)
    return Plan(ending=_conclude(fleet, request))


def _require_sound_request(fleet: Fleet) -> None:
    inputs = fleet.spec.inputs
    if fleet.spec.topology.mode == "standalone":
        raise KeyfleetError("A standalone server has no replica to switch over to. Plan an outage, or add a replica.")
    if not inputs.members:
        raise KeyfleetError("valkey_member is not set. Name the hosts to move primaries off: -e valkey_member=HOST.")
    for variable, names in (("valkey_member", inputs.members), ("valkey_successor", inputs.successors)):
        for name in names:
            if name not in fleet.members:
                hint = did_you_mean(name, fleet.members)
                raise KeyfleetError(f"{variable}: '{name}' is not in the fleet.{hint} Name one of its hosts.")


def _switch(fleet: Fleet, request: Request) -> Plan:
    hosts = fleet.spec.inputs.members
    if silent := [name for name in hosts if name not in fleet.by_name]:
        raise KeyfleetError(
            f"valkey_member: {name_some(silent)} is absent or was removed, so nothing can be handed over. Bring it "
            "back; or, if it is gone for good, run remove_node."
        )
    refuse(
        (node.name, f"The {each.kind} is not running, so the fleet is not fit for a switchover. Run site.")
        for node, each in fleet.instances()
        if not each.serving
    )
    stale.require_none_in_cluster(stale.find(fleet))
    moves = vacating.plan_moves(fleet, hosts)
    refuse((move.primary.name, _NO_SUCCESSOR) for move in moves if not move.candidates)
    changes = [move.change for move in moves]
    if request.check_mode:
        lines = [f"{len(moves)} primaries would be moved off {name_some(hosts)}.", *summary.describe_topology(fleet)]
        return Plan([preview.show(changes)], ending=Ending(lines, changed=bool(moves)))
    checks = health.fit_to_restart(fleet)
    before = [preview.show(changes), vacating.wait_until_healthy(fleet.nodes, checks)]
    moving = [*vacating.switch_over(fleet, moves, checks), inspect(predict=False)] if moves else []
    return Plan([*before, *moving], then=["finish"], changes=changes)


def _finish(fleet: Fleet) -> Plan:
    named = [node for node in fleet.servers if node.name in fleet.spec.inputs.members]
    action, changes = vacating.finish(fleet, [node.link_address for node in named], fleet.servers)
    actions = [action, vacating.wait_until_healthy(fleet.nodes, health.fit_to_restart(fleet)), inspect(predict=False)]
    # Only without Sentinel or a cluster do the applications' files name the primary.
    delivers = fleet.spec.clients and fleet.spec.topology.mode == "replication"
    return Plan(actions, then=[*([delivery.START] if delivers else []), "summary"], changes=changes)


def _conclude(fleet: Fleet, request: Request) -> Ending:
    hosts, topology = fleet.spec.inputs.members, fleet.spec.topology
    again = "It is a primary again, as another failover has happened meanwhile. Run switchover again."
    refuse((node.name, again) for node in vacating.primaries(fleet) if node.name in hosts)
    lines = [*summary.describe_done(fleet, request), f"No primary is on {name_some(hosts)}."]
    lines += summary.describe_topology(fleet)
    if request.done and topology.mode == "replication":
        lines.append(
            "Clients that are not in valkey_clients must now be pointed at that primary, or they cannot write."
        )
    ending = delivery.conclude(request, [*lines, *request.ending.summary])
    return replace(
        ending, published={**ending.published, "primaries": [node.name for node in vacating.primaries(fleet)]}
    )
