"""site, and each public role alone: bring the fleet to its spec.

The work is done in phases, each followed by a new inspection and a new plan. No phase is taken twice. The last plan is
the proof: it must find nothing left to do, and a new TLS handshake must show the right certificate.
Only then do the applications get their files.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...module_utils._errors import KeyfleetError
from .._model.actions import Action, Inspect, OnNodes
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._resources.firewall import with_firewall
from .._resources.inspection import inspect
from .._resources.store import RemovedHosts, read_store
from .._validation.passwords import gaining, losing
from . import clients
from .shared import applications, delivery, preview
from .shared.module_work import load_first
from .shared.package_work import ask_for_packages
from .shared.site_work import Work

_MOVED = "nodes, once the applications have moved"
_LOADED = "nodes, once the modules are loaded"


def plan(fleet: Fleet, request: Request) -> Plan:
    if list(request.roles) == ["client"]:
        return clients.plan(fleet, request)
    if request.phase is None:
        applications.require_sound(fleet)
        return Plan(
            [read_store(fleet, removed=_readmit(fleet)), _inspect(fleet, diff=request.check_mode)], then=["nodes"]
        )
    if request.phase in delivery.PHASES:
        return delivery.plan(fleet, request, delivery.Scope(_to_move(fleet) if _MOVED in request.later else None))
    if request.phase == "summary":
        lines = [*Work(fleet, request.roles).summary(request), *request.ending.summary]
        return Plan(ending=delivery.conclude(request, lines, tolerant=True))
    return _plan_servers(fleet, request)


def _readmit(fleet: Fleet) -> RemovedHosts:
    hosts = fleet.spec.inputs.readmitted
    if unknown := [host for host in hosts if host not in fleet.members]:
        raise KeyfleetError(f"valkey_fleet_readmit: '{unknown[0]}' is not in the fleet's group. Add it there first.")
    if hosts and fleet.spec.store.vanishes:
        raise KeyfleetError("The readmission would vanish with this AWX job's store. Set valkey_fleet_store_host.")
    return RemovedHosts(drop=hosts)


def _plan_servers(fleet: Fleet, request: Request) -> Plan:
    if set(fleet.inspected_with) - {fleet.store_version}:
        # Another run has revoked or rotated a password meanwhile.
        return Plan([_inspect(fleet)], then=[request.phase or "nodes"])
    work = Work(fleet, request.roles)
    if request.phase == "nodes" and "server" in request.roles and not (question := ask_for_packages(fleet)).is_empty:
        return Plan([question], then=["offers"])
    # With the package managers' answers, the first phase is planned again.
    phase = "nodes" if request.phase in ("offers", _LOADED, _MOVED) else request.phase or "nodes"
    if request.check_mode:
        last = work.record_client_root()
        changed = bool(work.store_changes or last.changes)
        return _then_deliver(Plan(work.predict(), ending=Ending(changed=changed)), work, request)
    if request.phase in ("nodes", "offers") and "server" in request.roles and (first := load_first(fleet)).actions:
        actions = [preview.show(first.changes), *work.readmit(), *first.actions, read_store(fleet), _inspect(fleet)]
        return replace(first, actions=actions, then=[_LOADED])
    if request.phase in ("nodes", "offers", _LOADED) and {"acl", "client"} <= set(request.roles) and _to_move(fleet):
        return Plan(work.readmit(), then=[delivery.START, _MOVED])
    phases: dict[str, Callable[[], Plan]] = {
        "nodes": work.set_up_nodes,
        "links": work.link,
        "users": work.set_spared_users,
        "restarts": work.restart,
        "spread": work.spread if request.phase == "spread" else Plan,
        "firewall": work.release_ports,
        "proof": Plan,
    }
    names = list(phases)
    for name, following in list(zip(names, names[1:]))[names.index(phase) :]:
        if (part := phases[name]()).actions:
            shown = [preview.show(work.changes), *work.warnings] if phase == "nodes" else []
            return replace(part, actions=[*shown, *_then_inspect(part.actions, fleet)], then=[following])
    work.require_finished()
    return _then_deliver(work.record_client_root(), work, request)


def _to_move(fleet: Fleet) -> set[str]:
    """Return the users that only lose a password. Their applications may hold it, and so get another first."""
    instances = [instance for _node, instance in fleet.instances()]
    lost, gained = ({name for each in instances for name in change(each)} for change in (losing, gaining))
    return (lost - gained) & {client.user for client in fleet.spec.clients}


def _then_deliver(last: Plan, work: Work, request: Request) -> Plan:
    if "client" in request.roles and work.fleet.spec.clients:
        return replace(last, then=[delivery.START, "summary"])
    done = replace(request, done=[*request.done, *last.changes])
    return replace(last, ending=replace(last.ending, summary=work.summary(done)))


def _inspect(fleet: Fleet, diff: bool = False) -> Inspect:
    return with_firewall(inspect(diff=diff), fleet)


def _then_inspect(actions: Sequence[Action], fleet: Fleet) -> list[Action]:
    """A node is inspected in the execution that changes it, unless it would see a peer that is still starting."""
    *earlier, last = actions
    independent = fleet.spec.topology.mode == "standalone" or all(node.server.serving for node in fleet.servers)
    if type(last) is OnNodes and independent:
        both = replace(_inspect(fleet), title=f"{last.title}; inspect the result", first=last)
        return [*earlier, both, read_store(fleet)]
    return [*actions, read_store(fleet), _inspect(fleet)]
