"""upgrade: move every instance to the declared package version, or to the program in valkey_server_bin_dir.

It asks what is on offer, tries that on a copy of each instance's set-up, and only then changes anything. How far an
earlier run has come is observed, so the same command finishes it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._errors import KeyfleetError
from ...module_utils._upgrade.data import SNAPSHOT_PREFIX
from .._model.actions import Action, Call, OnAllNodes, Say
from .._model.fleet import Fleet, Instance, Node
from .._model.plan import Change, Ending, Plan, Request
from .._model.platforms import Platform, platform_of
from .._resources.inspection import inspect
from .._resources.service import Start
from .._resources.store import read_store
from .._resources.upgrade import InstallVersion, Target, TryProgram, UpgradeStep
from .._topology import stale
from .._topology.health import Health
from .._topology.links import plan_links
from .._validation.coverage import why_partial
from .._validation.fleet import require_manageable
from .._validation.running_versions import describe_mix, describe_pending
from .._validation.topology import refuse_topology
from .._wording import by_message, name_some, refuse
from .shared import package_versions, preview, rolling, summary
from .shared.upgrade_moves import Move, plan_moves, require_safe
from .shared.upgrade_turns import plan_turns

_NEVER_PURGE = (
    "Valkey keeps Redis's files and account. Afterwards you may remove Redis's packages, but never purge them: that "
    "deletes the data, the configuration and the account."
)


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        return Plan([read_store(fleet), inspect(predict=False)], then=["start"])
    require_manageable(fleet, roles=())
    refuse(refuse_topology(fleet))
    phases = {"start": _start, "ask": _ask, "try": _try, "move": _move, "spread": _spread, "proof": _conclude}
    return phases[request.phase](fleet, request)


def _start(fleet: Fleet, request: Request) -> Plan:
    """A run that was killed while an instance went back has left that stopped."""
    calls = {
        node.name: [Start(kind) for kind, each in node.instances.items() if _waits_stopped(each)]
        for node in fleet.nodes
    }
    start = OnAllNodes.of("Start what was left stopped", calls)
    return Plan([] if start.is_empty or request.check_mode else [start, inspect(predict=False)], then=["ask"])


def _waits_stopped(instance: Instance) -> bool:
    return instance.state.program.upgrade == "waiting" and not instance.running


def _ask(fleet: Fleet, request: Request) -> Plan:
    refuse((node.name, reason) for node, instance in fleet.instances() for reason in _refuse_instance(node, instance))
    calls = {
        nodes[0].name: [package_versions.question(platform, {kind for node in nodes for kind in node.instances})]
        for nodes, platform in _packaged(fleet)
    }
    return Plan([OnAllNodes.of("Ask which versions are on offer", calls)], then=["try"])


def _refuse_instance(node: Node, instance: Instance) -> Iterator[str]:
    program = f"{node.spec.bin_dir}/valkey-server"
    state = instance.state
    if state.program.upgrade and state.running and not state.logged_in:
        yield f"{state.problem} If it is not just starting, run 'systemctl stop {state.service.name}'. Then run again."
    elif not (state.logged_in or state.program.upgrade):
        yield f"No {instance.kind} of this collection runs here, so there is none to upgrade. Run site."
    elif node.spec.install and platform_of(node.host.os):
        return
    elif not node.host.installed or (instance.spec.redis and instance.state.program.release is None):
        yield f"There is no {program}. Put the new build there, or correct valkey_server_bin_dir."
    elif state.program.release is None:
        yield f"{program} does not run on this host. '{program} --version' says why; fix that, or use another build."


def _packaged(fleet: Fleet) -> Iterator[tuple[list[Node], Platform]]:
    """Yield the hosts that share a machine's packages. The first acts for all."""
    for sharers in fleet.machines:
        if (nodes := [node for node in sharers if node.spec.install]) and (platform := platform_of(nodes[0].host.os)):
            yield nodes, platform


def _try(fleet: Fleet, request: Request) -> Plan:
    targets = {node.name: Target(release) for node in fleet.nodes if (release := node.main.state.program.release)}
    for nodes, _platform in _packaged(fleet):
        if (choice := package_versions.answer(fleet, nodes)) and not choice.is_installed:
            target = Target(package_versions.release_of(choice), choice.packages)
            targets.update({node.name: target for node in nodes})
    if not (moves := _safe_moves(fleet, targets)):
        return _apply(fleet, request, [])
    calls: dict[str, list[Call]] = {}
    for node in {move.node.name: move.node for move in moves}.values():
        own, platform = [move for move in moves if move.node is node], platform_of(node.host.os)
        kinds, packages = [move.instance.kind for move in own], own[0].target.packages
        room = [UpgradeStep("room", Health(0)) for move in own if move.leaves_format]
        calls[node.name] = [*room, TryProgram(kinds, platform.manager if platform else None, packages)]
    return Plan([OnAllNodes.of("Try the new program on a copy of each instance's set-up", calls)], then=["move"])


def _move(fleet: Fleet, request: Request) -> Plan:
    tried = {host: results.first(TryProgram.label, Target) for host, results in fleet.results.items()}
    return _apply(fleet, request, _safe_moves(fleet, {host: target for host, target in tried.items() if target}))


def _safe_moves(fleet: Fleet, targets: Mapping[str, Target]) -> list[Move]:
    moves = plan_moves(fleet, targets)
    require_safe(fleet, moves)
    if moves and all(move.instance.running for move in moves):
        # Only for its refusals, as in restart.
        plan_links(fleet, whole=True)
        stale.require_none_in_cluster(stale.find(fleet))
        if reason := rolling.why_not_now(fleet, plan_turns(fleet, moves)):
            raise KeyfleetError(reason)
    return moves


def _apply(fleet: Fleet, request: Request, moves: Sequence[Move]) -> Plan:
    turns = plan_turns(fleet, moves)
    changes = [*_describe(moves), *(Change(turn.host, "become the primary again") for turn in turns[len(moves) :])]
    shown = [preview.show(changes), Say("Name the point of no return", _point_of_no_return(moves))]
    if any(move.instance.spec.redis for move in moves):
        shown.append(Say("Warn of Redis's packages", [_NEVER_PURGE]))
    if request.check_mode:
        lines = ["The new program has passed its trial on every host that needs it."] if moves else []
        return Plan(shown, ending=Ending([*lines, *_describe_versions(fleet)], changed=bool(changes)))
    if not changes:
        return Plan(then=["spread"])
    actions = [*shown, *_prepare(fleet, moves), *rolling.roll(fleet, turns), inspect(predict=False)]
    is_all = all(move.instance.running for move in moves)
    return Plan(actions, then=["spread" if is_all else "ask"], changes=changes)


def _prepare(fleet: Fleet, moves: Sequence[Move]) -> list[Action]:
    """Every service keeps its present program until its turn, so the packages can be installed everywhere at once."""
    keep: dict[str, list[Call]] = {}
    packages = {move.node.name: move.target.packages for move in moves if move.target.packages}
    replaced = {fleet.by_name[host].host.machine for host in packages}
    restarting = {(move.node.name, move.instance.kind) for move in moves if move.restarts}
    for node, instance in fleet.instances():
        shares = node.spec.install and node.host.machine in replaced
        if instance.running and (shares or (node.name, instance.kind) in restarting):
            keep.setdefault(node.name, []).append(UpgradeStep("keep", Health(0), instance.kind))
    install = {
        nodes[0].name: [InstallVersion(platform.manager, wanted)]
        for nodes, platform in _packaged(fleet)
        if (wanted := next((packages[node.name] for node in nodes if node.name in packages), None))
    }
    return [
        OnAllNodes.of("Keep each instance's present program, to go back to", keep),
        OnAllNodes.of("Install the packages, and restart nothing", install),
    ]


def _describe(moves: Sequence[Move]) -> list[Change]:
    changes = []
    for move in moves:
        instance, new = move.instance, move.target.release
        upgrade = (
            f"take the {instance.kind} from {instance.release} to {'another build' if instance.release == new else new}"
        )
        services = [*instance.spec.services, *instance.spec.valkey_services[:1]]
        steps = {
            f"install {', '.join(move.target.packages)}": move.target.packages,
            f"keep a snapshot as {_snapshot_of(instance)}": move.leaves_format,
            "switch over to a replica": move.restarts and move.leads_replicas,
            f"replace the service {services[0]} by {services[-1]}": instance.spec.redis,
            upgrade if move.restarts and instance.running else f"finish taking the {instance.kind} to {new}": True,
        }
        changes += [Change(move.node.name, step) for step, due in steps.items() if due]
    return list(dict.fromkeys(changes))


def _snapshot_of(server: Instance) -> str:
    settings = server.state.settings
    return f"{settings.get('dir')}/{SNAPSHOT_PREFIX}{settings.get('dbfilename')}"


def _point_of_no_return(moves: Sequence[Move]) -> list[str]:
    return by_message(
        (
            move.node.name,
            f"The point of no return is this primary's {'switchover' if move.leads_replicas else 'restart'}. "
            f"{move.instance.release} can neither load nor resync what {move.target.release} saves, so from then on "
            "only the snapshot leads back, without the later writes.",
        )
        for move in moves
        if move.leaves_format and not move.instance.primary
    )


def _spread(fleet: Fleet, request: Request) -> Plan:
    promotions = rolling.spread_primaries(fleet) if request.done else []
    return Plan([*promotions, inspect(predict=False)] if promotions else [], then=["proof"])


def _conclude(fleet: Fleet, request: Request) -> Plan:
    problems = [(node.name, problem) for node in fleet.nodes for problem in summary.failed_handshakes(node)]
    pending = [(node.name, describe_pending(node, instance)) for node, instance in fleet.instances()]
    problems += [(host, f"{text} Check whether something else manages this host.") for host, text in pending if text]
    refuse(problems)
    lines = [*summary.describe_done(fleet, request), *_describe_versions(fleet), *summary.describe_topology(fleet)]
    if request.done:
        lines.append("Run site, which applies what needed the new version.")
    versions = {node.name: release.version for node in fleet.nodes if (release := node.main.release)}
    return Plan(ending=Ending(lines, {"versions": versions}))


def _describe_versions(fleet: Fleet) -> list[str]:
    releases = sorted({str(each.release) for _node, each in fleet.instances() if each.release})
    mix, where = describe_mix(fleet), " on the hosts of this partial run" if why_partial(fleet) else ""
    return [f"{mix} Run upgrade on all hosts, with one version." if mix else f"Running{where}: {name_some(releases)}."]
