"""rotate_ca: one step of replacing the fleet's CA, through an overlap.

The store moves on only after new TLS handshakes on the whole fleet, and the nodes follow the store as they do in site.
So a step can stop anywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...module_utils._errors import KeyfleetError
from .._model.actions import Action, Call, OnNodes
from .._model.fleet import Fleet
from .._model.plan import Plan, Request
from .._resources.certificates import Certificate, RemoveStaged
from .._resources.config import TlsDirectives
from .._resources.connections import Disconnection
from .._resources.inspection import inspect
from .._resources.store import WriteCa, read_store
from .._topology.peers import fleet_peers
from .._validation.fleet import require_manageable, require_readable_store, require_sound_specs
from .._validation.store import refuse_foreign_users, require_one_ca, require_signer
from .._validation.witnesses import require_only_sentinels
from .shared import applications, ca_clients, ca_status, ca_steps, restart_rules, rolling
from .shared.certificates import sign, write_ca
from .shared.steps import NobodyMissing, take_step
from .shared.summary import left_alone


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        applications.require_sound(fleet)
        return Plan([read_store(fleet), _inspect(fleet)], then=["sentinels"])
    require_readable_store(fleet)
    step = fleet.spec.inputs.step
    if step == "status":
        return take_step(fleet, request, ca_status.describe_status(fleet))
    if request.phase == "sentinels":
        require_only_sentinels(fleet)
        start = rolling.start_stopped_sentinels(fleet)
        return Plan([] if start.is_empty else [start, _inspect(fleet)], then=["step"])
    if request.phase == "step":
        phases, summary = ca_steps.plan_step(fleet)
        if request.check_mode:
            waiting = ca_status.clients_under(fleet, "new" if step == "abort" else "old")
            summary = [f"The step {step} can be taken.", *waiting]
        return take_step(fleet, request, [*summary, *left_alone(fleet)], then=ca_clients.with_deliveries(fleet, phases))
    NobodyMissing().verify(fleet)
    if request.phase in ca_clients.PHASES:
        return ca_clients.plan(fleet, request)
    actions = _PHASES[request.phase](fleet) if request.phase in _PHASES else _record(fleet, request.phase)
    return Plan(actions, request.later, request.ending)


def _inspect(fleet: Fleet) -> Action:
    return inspect(ca_peers=fleet_peers(fleet.specs))


def _record(fleet: Fleet, step: str) -> list[Action]:
    previous = ca_steps.previous_roots(fleet) if step == "add" else None
    call = WriteCa(create=previous is not None, step=step, previous=previous)
    return [*write_ca(f"Record the step {step} in the store", fleet, call), read_store(fleet)]


def _with_certificates(title: str, fleet: Fleet, staged: bool) -> list[Action]:
    """Only a node knows whether its certificate is due under the store's new state, so every node is asked."""
    hosts = list(fleet.by_name)
    signing = sign(fleet, hosts, staged)
    calls: dict[str, list[Call]] = {host: [Certificate(staged, install=bool(signing))] for host in hosts}
    for node in () if staged else fleet.servers:
        calls[node.name].append(TlsDirectives(only_files=True))
    requests = OnNodes.of("Request the certificates that are due", dict.fromkeys(hosts, (Certificate(staged),)))
    return [*([requests] if signing else []), *signing, OnNodes.of(title, calls)]


def _stage(fleet: Fleet) -> list[Action]:
    return _with_certificates("Stage a certificate from the new CA", fleet, staged=True)


def _renew(fleet: Fleet) -> list[Action]:
    require_manageable(fleet, ["tls"])
    require_one_ca(fleet)
    refuse_foreign_users(fleet.spec, fleet.store)
    require_sound_specs(fleet, ["tls"], predictions=False)
    return [*_with_certificates("Load the certificates and trusted CAs of this step", fleet, False), _inspect(fleet)]


def _restart(fleet: Fleet) -> list[Action]:
    require_manageable(fleet, ["tls"])
    require_sound_specs(fleet, ["tls"])
    if any(node.main.predicted("files").needs_certificate for node in fleet.nodes):
        require_signer(fleet.spec, fleet.store)
    behind = [node for node in fleet.nodes if restart_rules.sentinel_is_behind(node, tls_changes=True)]
    restarts = rolling.sentinel_restarts(fleet, behind, only_files=True)
    return [*rolling.roll(fleet, restarts), _inspect(fleet)] if restarts else []


def _prove(fleet: Fleet, staged: bool = False) -> list[Action]:
    if problems := ca_status.obstacles(fleet.nodes, fleet.store, staged=staged):
        raise KeyfleetError("\n".join([*problems, "Fix that, and run the same command again."]))
    return []


def _disconnect(fleet: Fleet) -> list[Action]:
    calls = {node.name: [Disconnection(kind, everyone=True) for kind in node.instances] for node in fleet.nodes}
    return [OnNodes.of("Close the users' connections, so that each makes a new TLS handshake", calls)]


def _unstage(fleet: Fleet) -> list[Action]:
    return [OnNodes.of("Remove the staged certificate", {host: [RemoveStaged()] for host in fleet.by_name})]


_PHASES: Mapping[str, Callable[[Fleet], list[Action]]] = {
    "stage": _stage,
    "renew": _renew,
    "restart": _restart,
    "prove": _prove,
    "prove staged": lambda fleet: _prove(fleet, staged=True),
    "disconnect": _disconnect,
    "unstage": _unstage,
}
