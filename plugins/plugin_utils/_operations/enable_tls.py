"""enable_tls: one step of moving an adopted fleet from plaintext to TLS. The package _transport plans its moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...module_utils._errors import KeyfleetError
from ...module_utils._replication.address import Address
from ...module_utils._servers import CLUSTER_NOTE, Feature
from .._model.actions import Action, Check, OnAllNodes, OnNodes, Report, Say
from .._model.fleet import Fleet, Node
from .._model.plan import Plan, Request
from .._resources.certificates import Certificate
from .._resources.config import Transport
from .._resources.firewall import with_firewall
from .._resources.inspection import Handshakes, inspect
from .._resources.service import SentinelService
from .._resources.store import read_store
from .._topology.peers import fleet_peers
from .._transport.moves import Move
from .._transport.plan import plan_step
from .._transport.report import describe_switch
from .._transport.seen import Seen
from .._validation.coverage import left_out
from .._validation.fleet import require_readable_store
from .._validation.store import require_declared_ca
from .._validation.witnesses import require_only_sentinels
from .._wording import name_some, refuse
from .shared import firewall_work, rolling
from .shared.certificates import sign
from .shared.links import check_trust, wait_for_links
from .shared.port_labels import plan_port_labels
from .shared.steps import take_step


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        return Plan([read_store(fleet), with_firewall(inspect(predict=False), fleet)], then=["list"])
    require_readable_store(fleet)
    require_only_sentinels(fleet)
    _require_adopted(fleet)
    moving = [node for node in fleet.nodes if node.main.spec.stage]
    if not moving:
        return take_step(fleet, request, [_nothing_to_move(fleet)])
    if request.phase == "step":
        return _plan_step(fleet, request, moving)
    if fleet.spec.inputs.step in ("add", "all"):
        refuse((node.name, reason) for node in fleet.nodes for reason in _obstacles(node))
        require_declared_ca(fleet.spec, fleet.store)
    listings = {node.name: [Transport(kind) for kind in node.instances] for node in moving}
    return Plan([OnNodes.of("List each instance's stage and connections", listings)], then=["step"])


def _plan_step(fleet: Fleet, request: Request, moving: Sequence[Node]) -> Plan:
    spec, step = fleet.spec, fleet.spec.inputs.step
    seen = [each for node in moving for each in _listed(node, fleet)]
    planned = plan_step(step, spec.topology.mode, seen, spec.inputs.tls_disconnect, token="")
    actions = [action for move in planned.actions for action in _actions(move, fleet)]
    if any(_opens_tls_port(move, fleet) for move in planned.actions):
        labels, _changes = plan_port_labels(fleet)
        actions[:0] = [labels, *_give_certificates(fleet)]
    summary = list(planned.summary)
    if step != "abort" and actions:
        summary.append(f"TLS is on {name_some([str(Address(one.address, one.tls_port)) for one in seen])}.")
    if step in ("remove", "all") and spec.tls.plaintext_port:
        summary.append("Remove valkey_tls_plaintext_port from the inventory.")
    warning, before, after = firewall_work.around_tls_step(fleet, step)
    actions = [each for each in (before, *actions, after) if not each.is_empty]
    result = take_step(
        fleet, request, [f"The step {step} can be taken."] if request.check_mode and actions else summary, actions
    )
    meaning = Say("Show what this step means for clients", planned.warnings)
    return replace(result, actions=[meaning, warning, *result.actions])


def _listed(node: Node, fleet: Fleet) -> Iterator[Seen]:
    for each in fleet.results_of(node.name).outcomes:
        instance = node.instances[each.kind].spec
        yield Seen.of(node.name, each.kind, node.spec.address, instance.plain_port or 0, instance.tls_port, each.result)


def _opens_tls_port(move: Move, fleet: Fleet) -> bool:
    return move.stage == "added" and fleet.spec.inputs.step != "abort"


def _give_certificates(fleet: Fleet) -> list[Action]:
    """The inspection at the end tells the later calls the names of the files."""
    hosts = list(fleet.by_name)
    signing = sign(fleet, hosts)
    requests = OnAllNodes.of("Give each node a key and the trusted CAs", {host: [Certificate()] for host in hosts})
    install = OnAllNodes.of("Install the certificates", {host: [Certificate(install=True)] for host in hosts})
    return [requests, *signing, *([install] if signing else []), inspect(predict=False), AllHaveCertificates(hosts)]


@dataclass(frozen=True)
class AllHaveCertificates(Check):
    hosts: Sequence[str]
    title: str = "Check that every node has its certificate"

    def verify(self, fleet: Fleet) -> None:
        if failed := [host for host in self.hosts if host not in fleet.by_name]:
            raise KeyfleetError(f"{name_some(failed)} failed, so no port was opened. Fix that, and run the step again.")


def _actions(move: Move, fleet: Fleet) -> list[Action]:
    if move.do == "health_check":
        return [wait_for_links(fleet)]
    if move.do == "handshakes":
        return check_trust(dict.fromkeys(fleet.by_name, Handshakes(fleet_peers(fleet.specs), with_itself=True)))
    if move.do == "stop_sentinels":
        return [OnAllNodes.of("Stop the Sentinels", {host: [SentinelService("stopped")] for host in move.hosts})]
    if move.do == "start_sentinels":
        return [OnAllNodes.of("Start the Sentinels", {host: [SentinelService("started")] for host in move.hosts})]
    if move.do == "roll_sentinels":
        restarts = rolling.sentinel_restarts(fleet, [fleet.by_name[host] for host in move.hosts], stage=move.stage)
        if reason := rolling.why_not_now(fleet, restarts):
            raise KeyfleetError(reason)
        return rolling.roll(fleet, restarts)
    opens = _opens_tls_port(move, fleet)
    calls = {host: [Transport(fleet.by_name[host].main.kind, each, opens)] for host, each in move.hosts.items()}
    collects = any(each.get("cluster_step") == "collect" for each in move.hosts.values())
    moved = OnAllNodes.of(f"Move the data servers to the stage {move.stage}", calls)
    return [moved, *([SwitchTimes()] if collects else [])]


@dataclass(frozen=True)
class SwitchTimes(Report):
    title: str = "Show the time between the first and the last node's switch"

    def verify(self, fleet: Fleet) -> Sequence[str]:
        results = [each.result for results in fleet.results.values() for each in results.outcomes]
        return describe_switch([each["flipped_at"] for each in results if "flipped_at" in each])


def _require_adopted(fleet: Fleet) -> None:
    if unmanaged := [node.name for node in fleet.nodes if node.main.state.record is None]:
        raise KeyfleetError(f"{name_some(unmanaged)}: The collection does not manage this server yet. Run site first.")
    spec, missing = fleet.spec, sorted(left_out(fleet))
    if spec.inputs.step != "status" and spec.topology.mode != "standalone" and (missing or spec.fleet.partial):
        raise KeyfleetError(
            f"Linked servers move together, and {name_some(missing) or 'the rest of the fleet'} did not take part. Run "
            "the step when all answer, without --limit or serial; or list dead hosts in valkey_fleet_absent."
        )


def _nothing_to_move(fleet: Fleet) -> str:
    if closed := [node.name for node in fleet.nodes if not node.main.setup.tls_port]:
        raise KeyfleetError(f"{name_some(closed)}: The server has no TLS port, and none to move from. Run site.")
    step, plain = fleet.spec.inputs.step, [node.name for node in fleet.nodes if node.main.setup.plain_port]
    if step == "abort" or (plain and step in ("remove", "all")):
        raise KeyfleetError(
            "These servers are not on their way to TLS, so valkey_tls_plaintext_port decides. Set it, and run site."
        )
    return f"The fleet speaks TLS; {name_some(plain)} also plaintext." if plain else "The fleet speaks only TLS."


def _obstacles(node: Node) -> Iterator[str]:
    for kind, instance in node.instances.items():
        if instance.spec.stage != "plain":
            continue
        port, variable = instance.spec.tls_port, instance.spec.port_variable
        server = instance.state.server
        if instance.state.cluster and server and not server.release.has(Feature.CLUSTER_PORT_BY_CLIENT):
            yield f"{server.release} {CLUSTER_NOTE}"
        elif instance.setup.tls_support is False:
            yield (
                f"The {kind} was built without TLS, or has it as a module. Name a build that has TLS in "
                "valkey_server_bin_dir, and run upgrade first."
            )
        elif port in node.host.listening:
            yield f"Port {port} is in use, and TLS needs its own beside the plain one. Set {variable} to a free one."
