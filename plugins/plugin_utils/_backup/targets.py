"""Which snapshot of a backup each server gets, and the reasons to refuse a restore. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._backup.manifest import Manifest, Shard
from ...module_utils._backup.restoring import Survey
from ...module_utils._cluster.slots import expand
from ...module_utils._errors import KeyfleetError
from .._model.fleet import Fleet, Node
from .._validation.coverage import why_partial
from .._wording import name_some, refuse

Surveys = Mapping[str, Survey]


@dataclass(frozen=True)
class Target:
    """A shard's replicas get its snapshot too. So none has other data to spread, whichever becomes the primary."""

    shard: Shard
    hosts: Sequence[str]
    """The primary is first."""


def choose_targets(fleet: Fleet, manifest: Manifest, surveys: Surveys) -> list[Target]:
    mode = fleet.spec.topology.mode
    if (mode == "cluster") != (manifest.mode == "cluster"):
        raise KeyfleetError(
            f"The backup is of a fleet in the mode {manifest.mode}, and this one is in the mode {mode}. Restore it to "
            f"a fleet with valkey_topology_mode: {manifest.mode}."
        )
    by_host = {shard.host: shard for shard in manifest.shards}
    if mode == "standalone" and set(surveys) <= set(by_host):
        return [Target(by_host[host], [host]) for host in surveys]
    if reason := why_partial(fleet):
        raise KeyfleetError(
            f"A restore needs the whole fleet, but {reason}. Run it without --limit or serial, and list dead hosts in "
            "valkey_fleet_absent."
        )
    if mode == "cluster":
        return _in_cluster(fleet, manifest, surveys)
    if mode == "standalone":
        _require_as_many(manifest, list(surveys))
        others = iter(shard for shard in manifest.shards if shard.host not in surveys)
        return [Target(by_host.get(host) or next(others), [host]) for host in surveys]
    primaries = [host for host, each in surveys.items() if not each.replica]
    # A primary that Sentinel has replaced learns of that only when both run again.
    if not primaries or (primaries[1:] and mode != "sentinel"):
        raise KeyfleetError(
            f"By their files, {name_some(primaries) or 'none of these servers'} would start as the primary, and a "
            "restore needs exactly one. Run site, or after the loss of the primary promote a replica; then run again."
        )
    _require_as_many(manifest, primaries[:1])
    return [Target(manifest.shards[0], [*primaries, *(host for host in surveys if host not in primaries)])]


def _in_cluster(fleet: Fleet, manifest: Manifest, surveys: Surveys) -> list[Target]:
    members = {host: each.cluster for host, each in surveys.items() if each.cluster}
    ids = {each.id for each in members.values()}
    if len(members) < len(surveys) or any(not set(each.owners) <= ids for each in members.values()):
        raise KeyfleetError(
            "A restore needs a cluster that is formed, and all of its primaries. Run site, or after the loss of a "
            "primary promote its replica; then run again."
        )
    primaries = sorted(
        (host for host, each in members.items() if each.slots), key=lambda host: members[host].slots[0][0]
    )
    _require_as_many(manifest, primaries)
    targets = [
        Target(shard, [primary, *(host for host, each in members.items() if each.primary_id == members[primary].id)])
        for primary, shard in zip(primaries, sorted(manifest.shards, key=lambda shard: shard.slots[0][0]))
    ]
    absent = fleet.spec.fleet.absent
    if absent and any(expand(each.shard.slots) != expand(members[each.hosts[0]].slots) for each in targets):
        raise KeyfleetError(
            f"The backup divides the slots in another way, of which {name_some(absent)} would not learn. Bring those "
            "hosts back, or take them out of the fleet; then run again."
        )
    return targets


def _require_as_many(manifest: Manifest, primaries: Sequence[str]) -> None:
    if len(manifest.shards) != len(primaries):
        raise KeyfleetError(
            f"The backup has {len(manifest.shards)} shard(s), and this fleet has {len(primaries)}: "
            f"{name_some(primaries)}. Restore it to a fleet with as many primaries as the backup has shards."
        )


def slots_by_id(targets: Sequence[Target], surveys: Surveys) -> dict[str, Sequence[Sequence[int]]]:
    """Return the slots that each cluster node's shard is to have."""
    return {own.id: each.shard.slots for each in targets for host in each.hosts if (own := surveys[host].cluster)}


def only_starts_remain(manifest: Manifest, surveys: Surveys) -> bool:
    """Whether an interrupted restore of this backup had replaced all files, so that clients may have written since.

    Every node is marked before any is replaced. So beside one that is replaced, a node without a mark has finished.
    """
    marks = [each.mark for each in surveys.values() if each.mark]
    return bool(marks) and all(mark.replaced and mark.backup == manifest.name for mark in marks)


def require_restorable(fleet: Fleet, manifest: Manifest, targets: Sequence[Target], surveys: Surveys) -> None:
    refuse(
        (host, reason)
        for target in targets
        for host in target.hosts
        for reason in _unreadable(target.shard, fleet.by_name[host], surveys[host])
    )
    refuse(
        (
            host,
            "This server holds keys, which a restore would take out of service. To have them set aside, run again "
            "with -e valkey_server_allow_data_loss=true.",
        )
        for host, each in surveys.items()
        if each.holds_keys and not (fleet.by_name[host].spec.allow_data_loss or _was_stopped_for(manifest, each))
    )


def _was_stopped_for(manifest: Manifest, survey: Survey) -> bool:
    """Such a server holds either its snapshot, or keys for which the interrupted run had consent."""
    return bool(survey.mark and survey.mark.backup == manifest.name and not survey.running)


def _unreadable(shard: Shard, node: Node, survey: Survey) -> Iterator[str]:
    if (release := node.host.release) and not release.loads_format(shard.rdb_format):
        yield f"{release} cannot load a snapshot of {shard.release}. Run upgrade to take it to that version first."
    if survey.databases < shard.databases:
        directive = "cluster-databases" if survey.cluster else "databases"
        yield (
            f"The backup needs {shard.databases} databases, and this server would start with {survey.databases}. "
            f"Raise '{directive}' in valkey_server_settings, and run site."
        )
    if survey.modules is not None and (missing := [name for name in shard.modules if name not in survey.modules]):
        yield (
            f"The backup's server had the module {name_some(missing)}, which this one lacks. Add it to "
            "valkey_server_modules, and run site with -e valkey_server_allow_restart=true. If the data does not use "
            "it, you can instead take it out of 'modules' in backup.json."
        )
