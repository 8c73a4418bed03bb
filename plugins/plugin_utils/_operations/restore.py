"""restore: replace the fleet's data with a backup's.

Nothing stops until every server has its snapshot beside its data, and has shown that it loads. Then all stop, each
sets its files aside and puts the snapshot in their place, and all start. Marks on the nodes tell a later run whether
to do it all again, or only to start them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...module_utils._backup.directory import Opened
from ...module_utils._backup.manifest import Manifest
from ...module_utils._backup.restoring import Loaded, Survey
from ...module_utils._errors import KeyfleetError
from .._backup import targets as rules
from .._backup.targets import Surveys, Target
from .._model.actions import Action, Call, OnAllNodes, OnNodes
from .._model.fleet import Fleet
from .._model.plan import Change, Ending, Plan, Request
from .._resources import backups
from .._resources.backups import RELAY, DirectoryStep, RestoreStep, Transfer, on_output
from .._resources.inspection import Wait, inspect
from .._resources.service import Start
from .._resources.store import read_removed
from .._topology import health
from .._wording import by_message, first_lines, name_some, refuse
from .shared import preview

_UNTOUCHED = "No server was stopped, and no data was replaced."


@dataclass(frozen=True)
class Job:
    """What one phase hands to the next."""

    manifest: Manifest
    path: str
    outbox: str
    targets: Sequence[Target] = ()
    transferred: int = 0
    """How many batches of shards have been sent on their way."""
    aside: str | None = None
    """The name of the directories with the earlier data, once this run makes them."""
    again: bool = False
    """Whether an interrupted run may have set data aside already."""

    def then(self, phase: str, actions: Sequence[Action]) -> Plan:
        return Plan(actions, then=[phase], memo=self)

    @property
    def survey(self) -> Call:
        return RestoreStep("survey", {"encrypted": bool(self.manifest.recipients)})


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        return _verify(fleet)
    if request.phase == "survey":
        return _survey(fleet)
    job = request.recall(Job)
    if request.phase == "plan":
        return _decide(fleet, job, request.check_mode)
    if request.phase == "summary":
        return Plan(ending=_conclude(fleet, job))
    if failures := backups.output_failures(fleet) or backups.node_failures(fleet):
        return _give_up(fleet, failures)
    pending = backups.batches(fleet.spec, job.targets)[job.transferred :]
    return _transfer(fleet, job, pending[0], last=len(pending) == 1) if pending else _replace(fleet, job)


def _verify(fleet: Fleet) -> Plan:
    spec = fleet.spec
    if spec.topology.upstream:
        raise KeyfleetError(
            "This fleet copies valkey_topology_upstream, which would undo a restore. Restore the upstream instead."
        )
    verify = DirectoryStep("verify", spec.backup.source or spec.backup.path)
    check = on_output("Check the backup against its manifest", fleet, [verify])
    return Plan([check, read_removed(fleet), inspect(predict=False)], ["survey"])


def _survey(fleet: Fleet) -> Plan:
    opened = backups.answer(fleet, "verify", Opened)
    if not (opened.manifest and fleet.spec.backup.source):
        raise KeyfleetError("Name the backup to restore in valkey_backup_from.")
    if opened.manifest.recipients and not all(node.spec.backup.identity for node in fleet.servers):
        raise KeyfleetError(
            f"The backup is encrypted for {name_some(opened.manifest.recipients)}. Set valkey_backup_identity to the "
            "identity of one of them."
        )
    if fleet.lost:
        raise KeyfleetError(
            f"Nothing is restored, because {name_some(fleet.lost)} failed or could not be reached. Fix that, or list "
            "hosts that are dead in valkey_fleet_absent; then run again."
        )
    refuse((node.name, str(each.state.problem)) for node, each in fleet.instances() if each.state.busy)
    refuse(
        (node.name, f"No {each.kind} that the collection has set up and can log in to is here. Run site first.")
        for node, each in fleet.instances()
        if not (each.managed and each.state.record)
    )
    job = Job(opened.manifest, opened.path, opened.transfers)
    return job.then("plan", [_on_servers("Read each server's role and data files", fleet, lambda _host: [job.survey])])


def _surveys(fleet: Fleet) -> Surveys:
    return {node.name: fleet.results_of(node.name).by_kind("survey", Survey)["server"] for node in fleet.servers}


def _decide(fleet: Fleet, job: Job, check_mode: bool) -> Plan:
    surveys, manifest = _surveys(fleet), job.manifest
    job = replace(job, targets=rules.choose_targets(fleet, manifest, surveys))
    resumed = rules.only_starts_remain(manifest, surveys)
    if resumed:
        changes = [Change(host, "start the server, whose data an earlier run has replaced") for host in surveys]
    else:
        rules.require_restorable(fleet, job.manifest, job.targets, surveys)
        shards = {host: each.shard for each in job.targets for host in each.hosts}
        changes = [Change(host, "stop the server, and set its data aside") for host in surveys]
        changes += [Change(host, f"start it on {one.file}, with {one.keys} keys") for host, one in shards.items()]
        changes += [Change(node.name, "keep the Sentinel stopped meanwhile") for node in fleet.nodes if node.sentinel]
    if check_mode:
        summary = [f"{_describe(manifest)} is whole, fits this fleet, and would be restored."]
        return Plan([preview.show(changes)], ending=Ending(summary, changed=True))
    if resumed:
        return job.then("summary", [preview.show(changes), *_start(fleet)])
    return job.then("transfer", [preview.show(changes)])


def _transfer(fleet: Fleet, job: Job, targets: Sequence[Target], last: bool) -> Plan:
    """A transfer may take long, so the last one is followed by a new survey."""
    direct = backups.is_direct(fleet.spec)
    relaying: list[Call] = []
    calls: dict[str, list[Call]] = {node.name: [] for node in fleet.servers}
    for shard, hosts in ((each.shard, each.hosts) for each in targets):
        origin = f"{job.outbox}/{shard.file}"
        if not direct:
            offer, clear = DirectoryStep("offer", job.path, shard), DirectoryStep("clear", job.path)
            relaying += [offer, Transfer("fetch", origin, RELAY, shard.size), clear]
        file = {"size": shard.size, "sha256": shard.sha256, "encrypted": bool(job.manifest.recipients)}
        for host in hosts:
            incoming = backups.incoming(fleet.by_name[host].spec, fleet)
            put = Transfer("put", incoming, origin if direct else RELAY, shard.size)
            calls[host] += [RestoreStep("expect", file), put, RestoreStep("stage", file)]
    what = "the snapshots" if direct else targets[0].shard.file
    calls = {host: [*own, job.survey] if last else own for host, own in calls.items()}
    actions = [
        on_output(f"Fetch {what}", fleet, relaying, keep_going=True),
        OnNodes.of(f"Send {what} to the servers, and check that they load", calls, keep_going=True),
    ]
    return replace(job, transferred=job.transferred + 1).then("transfer", actions)


def _give_up(fleet: Fleet, failures: Sequence[str]) -> Plan:
    calls = {node.name: [RestoreStep("clear")] for node in fleet.servers}
    ending = Ending([_UNTOUCHED], failure="\n".join([*failures, _UNTOUCHED]))
    return Plan([OnNodes.of("Delete the snapshots on the nodes", calls, keep_going=True)], ending=ending)


def _replace(fleet: Fleet, job: Job) -> Plan:
    surveys = _surveys(fleet)
    try:
        targets = rules.choose_targets(fleet, job.manifest, surveys)
        rules.require_restorable(fleet, job.manifest, targets, surveys)
    except KeyfleetError as error:
        return _give_up(fleet, [str(error)])
    if [(one.shard, set(one.hosts)) for one in targets] != [(one.shard, set(one.hosts)) for one in job.targets]:
        return _give_up(fleet, ["The cluster changed meanwhile. Run again when it has settled."])
    aside = f"before-restore-{fleet.now:%Y%m%dT%H%M%SZ}-{backups.run_id(fleet)}"
    backup, filled = {"backup": job.manifest.name}, {host for each in targets for host in each.hosts}
    replacing = {**backup, "aside": aside, "slots_by_id": rules.slots_by_id(targets, surveys)}
    stop = [RestoreStep("stop")]
    actions = [
        _on_sentinels("Stop the Sentinels", fleet, RestoreStep("stop", kind="sentinel")),
        _on_servers("Stop the replicas", fleet, lambda host: stop if surveys[host].replica else []),
        _on_servers("Stop the primaries", fleet, lambda host: [] if surveys[host].replica else stop),
        _on_servers("Mark the restore as begun", fleet, lambda _host: [RestoreStep("mark", backup)]),
        _on_servers(
            "Set the data aside, and put the snapshots in its place",
            fleet,
            lambda host: [RestoreStep("replace", {**replacing, "empty": host not in filled})],
        ),
    ]
    again = any(each.mark for each in surveys.values())
    return replace(job, targets=targets, aside=aside, again=again).then("summary", [*actions, *_start(fleet)])


def _start(fleet: Fleet) -> list[Action]:
    checks = health.fit_to_restart(fleet)
    last = {
        node.name: [
            *(Wait(checks[kind], kind) for kind in node.instances),
            *([RestoreStep("finish")] if node.has_server else []),
        ]
        for node in fleet.nodes
    }
    return [
        _on_servers("Start the servers", fleet, lambda _host: [Start()]),
        _on_sentinels("Start the Sentinels", fleet, Start("sentinel")),
        OnAllNodes.of("Wait until the fleet is healthy", last),
    ]


def _on_servers(title: str, fleet: Fleet, calls: Callable[[str], Sequence[Call]]) -> Action:
    return OnAllNodes.of(title, {node.name: calls(node.name) for node in fleet.servers})


def _on_sentinels(title: str, fleet: Fleet, call: Call) -> Action:
    return OnAllNodes.of(title, {node.name: [call] for node in fleet.nodes if node.sentinel})


def _describe(manifest: Manifest) -> str:
    return f"The backup of the fleet {manifest.fleet} from {manifest.time}"


def _conclude(fleet: Fleet, job: Job) -> Ending:
    published = {"backup": job.manifest.name}
    if job.aside is None:
        finished = f"{_describe(job.manifest)} had been put in place by an earlier run, which is now finished."
        return Ending([finished, "The data was not replaced again. To do that, run restore once more."], published)
    loads = [
        (host := each.hosts[0], each.shard, fleet.results_of(host).by_kind("finish", Loaded)["server"])
        for each in job.targets
    ]
    lines = [
        f"{host}: loaded {own.keys} of the {shard.keys} keys in {shard.file}"
        + (f"; {own.expired} had expired" if own.expired else "")
        for host, shard, own in loads
    ]
    absent = fleet.spec.fleet.absent
    places = f"{job.aside} or in the before-restore-* of an interrupted run" if job.again else job.aside
    summary = [
        f"{_describe(job.manifest)} is restored.",
        *first_lines(lines),
        f"Each server's earlier data is in {places}, in its data directory. Delete that when you no longer need it.",
        *([f"{name_some(absent)} did not take part, and still hold the earlier data."] if absent else []),
    ]
    unread = by_message(
        (host, "The server did not load its snapshot. See in its log which file it read, and run again.")
        for host, shard, own in loads
        if shard.keys and not own.keys + own.expired
    )
    return Ending(summary, published, failure="\n".join(unread) or None)
