"""The versions that run, beside each other and those that are installed: what to report, and to refuse. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._errors import KeyfleetError
from ...module_utils._packages.offers import upstream_version
from ...module_utils._packages.versions import fits
from ...module_utils._servers import Release
from .._model.fleet import Fleet, Instance, Node
from .._topology.shards import Shard, shards_by_host, share_a_format
from .._wording import name_some


def describe_pending(node: Node, instance: Instance) -> str | None:
    """Return why upgrade has something to do, as far as that shows without asking the package manager."""
    running, program, kind = instance.release, instance.state.program, instance.kind
    if running is None or program.release is None:
        return None
    if not program.running:
        installed = f"Another build of {running}" if program.release == running else program.release
        return f"{installed} is installed in {node.spec.bin_dir}, and the {kind} still runs {running}."
    if node.spec.version and not fits(running.version, upstream_version(node.spec.version) or ""):
        return f"valkey_server_version is {node.spec.version}, and the {kind} runs {running}."
    if program.upgrade:
        return f"An upgrade of the {kind} has not finished."
    return None if program.starts_next else f"The {kind}'s service starts a program outside {node.spec.bin_dir}."


def describe_mix(fleet: Fleet) -> str | None:
    """Return the versions of a fleet that is half upgraded. Standalone servers have nothing to do with each other."""
    hosts: dict[Release, dict[str, None]] = {}
    for node, instance in fleet.instances():
        if instance.release:
            hosts.setdefault(instance.release, {})[node.name] = None
    if len(hosts) < 2 or fleet.spec.topology.mode == "standalone":
        return None
    versions = "; ".join(f"{release} on {name_some(list(names))}" for release, names in hosts.items())
    risk = " After a failover to the newer one, the older could not resync." if has_mixed_formats(fleet) else ""
    return f"The fleet runs different versions: {versions}.{risk}"


def has_mixed_formats(fleet: Fleet) -> bool:
    shards = {shard.nodes[0].name: shard for shard in shards_by_host(fleet).values()}
    return not all(share_a_format(shard.releases) for shard in shards.values())


def require_one_format(fleet: Fleet) -> None:
    """For work that moves data between any two servers."""
    if not share_a_format(node.server.release for node in fleet.servers if node.server.release):
        raise KeyfleetError(f"{describe_mix(fleet)} The older cannot take the newer's data. Run upgrade first.")


def refuse_switchovers(fleet: Fleet, primaries: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """Whichever replica takes over, the older servers of such a shard would replicate a newer one, or have done so."""
    shards = shards_by_host(fleet)
    for node in (node for node in primaries if node.name in shards):
        yield from _refuse_switchover(node, shards[node.name])


def _refuse_switchover(node: Node, shard: Shard) -> Iterator[tuple[str, str]]:
    if not share_a_format(shard.releases):
        yield node.name, f"This primary is not switched over, because {_mixed(shard)}"


def refuse_restarts(fleet: Fleet, due: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """Only upgrade takes a server to another data format, or restarts one that could not resync."""
    shards = shards_by_host(fleet)
    for node in (node for node in due if node.name in shards):
        running, program, primary = node.server.release, node.server.state.program, shards[node.name].primary
        leading = primary and primary.server.release
        if running and program.release and program.starts_next and not share_a_format([running, program.release]):
            change = f"from {running} to {program.release}, which has another data format"
            yield node.name, f"A restart would take this server {change}. Run upgrade instead."
        elif running and leading and not running.loads_data_of(leading):
            yield node.name, f"This replica is not restarted, because {_mixed(shards[node.name])}"
        elif primary is node or node.server.state.hand_back:
            yield from _refuse_switchover(node, shards[node.name])


def _mixed(shard: Shard) -> str:
    versions = " and ".join(sorted({str(release) for release in shard.releases}))
    return f"its shard runs {versions}, and the older could not follow the newer. Run upgrade to finish that first."
