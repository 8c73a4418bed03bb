"""backup: a fresh snapshot of each shard, checked on its node, in one new directory on valkey_output_host.

A step that fails does not end the run at once, so that what was written so far can be deleted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from ...module_utils._backup.directory import Committed, Opened, arriving
from ...module_utils._backup.disk import spell_size
from ...module_utils._backup.manifest import Manifest, Shard, Snapshot, backup_name
from ...module_utils._backup.marks import LastBackup
from ...module_utils._errors import KeyfleetError
from ...module_utils._pki.certificates import format_time
from .._backup.sources import Source, choose_sources, usable_servers
from .._model.actions import Action, Call, OnNodes
from .._model.fleet import Fleet
from .._model.parsing import to_json
from .._model.plan import Change, Ending, Plan, Request
from .._resources import backups
from .._resources.backups import RELAY, DirectoryStep, EndBackup, TakeSnapshot, Transfer, on_output
from .._resources.inspection import inspect
from .._resources.store import read_removed
from .._validation.nodes import refuse_half_restored
from .._wording import first_lines, name_some, refuse
from .shared import preview

WITHOUT_FACTS = "omit"

_INSPECT = replace(inspect(predict=False), keep_going=True)


@dataclass(frozen=True)
class Job:
    """What one phase hands to the next."""

    manifest: Manifest
    sources: Sequence[Source] = ()
    path: str = ""
    inbox: str = ""
    transferred: int = 0
    """How many batches of shards have been sent on their way."""

    def then(self, phase: str, actions: Sequence[Action]) -> Plan:
        return Plan(actions, then=[phase], memo=self)


def plan(fleet: Fleet, request: Request) -> Plan:
    spec = fleet.spec
    if request.phase is None:
        if spec.output.vanishes:
            raise KeyfleetError("The backup would vanish with this AWX job. Set valkey_output_host.")
        time = format_time(fleet.now)
        name = backup_name(spec.fleet.name, time, backups.run_id(fleet))
        manifest = Manifest(name, spec.fleet.name, spec.topology.mode, time, spec.backup.recipients, shards=())
        return Job(manifest, path=f"{spec.backup.path}/{name}").then("snapshots", [read_removed(fleet), _INSPECT])
    if request.phase == "summary":
        notices = [f"Not noted for audit on {each}" for each in backups.node_failures(fleet)]
        return Plan(ending=replace(request.ending, summary=[*request.ending.summary, *notices]))
    job = request.recall(Job)
    if request.phase == "snapshots":
        return _take_snapshots(fleet, job)
    if failures := backups.node_failures(fleet) or backups.output_failures(fleet):
        return _give_up(fleet, job, failures, request.check_mode)
    if request.check_mode:
        return Plan(ending=Ending([f"A backup would be written to {backups.place_of(spec, spec.backup.path)}."]))
    if request.phase == "manifest":
        return _describe_snapshots(fleet, job)
    pending = backups.batches(spec, job.manifest.shards)[job.transferred :]
    return _transfer(fleet, job, pending[0], last=len(pending) == 1) if pending else _finish(fleet, job)


def _take_snapshots(fleet: Fleet, job: Job) -> Plan:
    refuse(refuse_half_restored(fleet))
    sources = choose_sources(fleet)
    calls = {each.host: [TakeSnapshot(_file(job, number), each.offset)] for number, each in enumerate(sources, 1)}
    encrypt = ", and encrypt it" if job.manifest.recipients else ""
    changes = [
        Change(each.host, f"take a snapshot of this {'replica' if each.replica else 'server'}{encrypt}")
        for each in sources
    ]
    actions = [
        preview.show(changes),
        on_output("Prepare the backup's directory", fleet, [DirectoryStep("open", job.path)]),
        OnNodes.of("Take the snapshots, and check that they load", calls, keep_going=True),
        *([replace(_INSPECT, title="See that no slot has moved")] if job.manifest.mode == "cluster" else []),
    ]
    return replace(job, sources=sources).then("manifest", actions)


def _file(job: Job, number: int) -> str:
    return f"shard-{number}.rdb{'.age' if job.manifest.recipients else ''}"


def _describe_snapshots(fleet: Fleet, job: Job) -> Plan:
    try:
        moved = [list(one.slots) for one in choose_sources(fleet)] != [list(one.slots) for one in job.sources]
    except KeyfleetError:
        moved = True
    if moved:
        return _give_up(fleet, job, ["The cluster changed meanwhile. Run again when it has settled."], check_mode=False)
    taken = [fleet.results_of(each.host).by_kind(TakeSnapshot.label, Snapshot)["server"] for each in job.sources]
    shards = [
        Shard(file=_file(job, number), host=source.host, slots=source.slots, **asdict(snapshot))
        for number, (source, snapshot) in enumerate(zip(job.sources, taken), 1)
    ]
    opened = backups.answer(fleet, "open", Opened)
    return Job(replace(job.manifest, shards=shards), job.sources, opened.path, opened.transfers).then("transfer", [])


def _transfer(fleet: Fleet, job: Job, shards: Sequence[Shard], last: bool) -> Plan:
    direct, specs = backups.is_direct(fleet.spec), {spec.name: spec for spec in fleet.specs}
    fetches: dict[str, list[Call]] = {}
    storing: list[Call] = []
    for shard in shards:
        origin = str(backups.node_staging(specs[shard.host], fleet) / shard.file)
        arrival = f"{job.inbox}/{arriving(shard.file)}"
        fetches[shard.host] = [Transfer("fetch", origin, arrival if direct else RELAY, shard.size)]
        if not direct:
            storing += [DirectoryStep("expect", job.path, shard), Transfer("put", arrival, RELAY, shard.size)]
        storing.append(DirectoryStep("collect", job.path, shard))
    if last:
        options = {"manifest": to_json(job.manifest), "keep": None if _lacking(fleet) else fleet.spec.backup.keep}
        storing.append(DirectoryStep("commit", job.path, options=options))
    what = "the snapshots" if direct else shards[0].file
    actions = [
        OnNodes.of(f"Fetch {what}", fetches, keep_going=True),
        on_output(f"Check and store {what}", fleet, storing, keep_going=True),
    ]
    return replace(job, transferred=job.transferred + 1).then("transfer", actions)


def _lacking(fleet: Fleet) -> Sequence[str]:
    """Return the dead hosts whose data is in no other server, and so only in the earlier backups."""
    return fleet.spec.fleet.absent if fleet.spec.topology.mode == "standalone" else ()


def _give_up(fleet: Fleet, job: Job, failures: Sequence[str], check_mode: bool) -> Plan:
    calls = {each.host: [EndBackup()] for each in job.sources if each.host in fleet.by_name}
    actions = [
        OnNodes.of("Delete the snapshots on the nodes", calls, keep_going=True),
        on_output("Delete the unfinished backup", fleet, [DirectoryStep("clear", job.path)], keep_going=True),
    ]
    verdict = "No backup was made. The earlier ones are as they were."
    return Plan([] if check_mode else actions, ending=Ending([verdict], failure="\n".join([*failures, verdict])))


def _finish(fleet: Fleet, job: Job) -> Plan:
    manifest, place = job.manifest, backups.place_of(fleet.spec, job.path)
    deleted = backups.answer(fleet, "commit", Committed).deleted
    calls = {node.name: [EndBackup(LastBackup(manifest.time, place))] for node in usable_servers(fleet)}
    summary = [
        f"The backup is in {place}, {'encrypted' if manifest.recipients else 'not encrypted'}.",
        *first_lines(
            [f"{one.file}: {one.keys} keys, {spell_size(one.size)}, from {one.host}" for one in manifest.shards]
        ),
        *([f"Deleted: {name_some(deleted)}."] if deleted else []),
        *([f"It lacks {name_some(_lacking(fleet))}, so no earlier backup was deleted."] if _lacking(fleet) else []),
        *([f"Not reached: {name_some(list(fleet.uninspected))}."] if fleet.uninspected else []),
    ]
    ending = Ending(
        summary, {"backup": manifest.name, "path": job.path, "keys": sum(one.keys for one in manifest.shards)}
    )
    return Plan([OnNodes.of("Note the backup on the nodes", calls, keep_going=True)], ["summary"], ending)
