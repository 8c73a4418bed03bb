"""Which instances an upgrade moves to another program, in which order, and the reasons to refuse that. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._replication.address import Address
from ....module_utils._servers import Release
from ..._model.fleet import Fleet, Instance, Node
from ..._resources.upgrade import Target
from ..._topology.shards import Shard, shards_by_host, share_a_format
from ..._validation.coverage import why_partial
from ..._validation.versions import refuse_valkey
from ..._wording import name_some, refuse
from . import restart_rules
from .switchovers import needs_switchover


@dataclass(frozen=True)
class Move:
    node: Node
    instance: Instance
    target: Target
    shard: Shard | None
    """None for a Sentinel, and for a server that an earlier run has left stopped."""

    @property
    def restarts(self) -> bool:
        """False if it runs the new program, and an earlier run has only not seen it become healthy."""
        program = self.instance.state.program
        return bool(self.target.packages) or not (program.running and program.starts_next)

    @property
    def leaves_format(self) -> bool:
        """Whether the version that it runs could not load what the new one saves."""
        running = self.instance.release
        return bool(self.shard and running and not running.loads_data_of(self.target.release))

    @property
    def primary(self) -> Release | None:
        """Of the server that it replicates, if that is in this run."""
        primary = self.shard and self.shard.primary
        return primary.server.release if primary and primary is not self.node else None

    @property
    def is_stranded(self) -> bool:
        """Whether a failover has put it under a newer primary, from which it cannot resync."""
        running = self.instance.release
        return bool(running and self.primary and not running.loads_data_of(self.primary))

    @property
    def leads_replicas(self) -> bool:
        return needs_switchover(self.node.spec.topology.mode, self.instance.state)


def plan_moves(fleet: Fleet, targets: Mapping[str, Target]) -> list[Move]:
    """What an earlier run has left stopped comes alone, since nothing else is safe until it is back."""
    shards = shards_by_host(fleet)
    moves = [
        Move(node, instance, targets[node.name], shards.get(node.name) if instance.kind == "server" else None)
        for node, instance in fleet.instances()
        if node.name in targets
    ]
    due = [move for move in moves if move.restarts or move.instance.state.program.upgrade]
    return sorted([move for move in due if not move.instance.running] or due, key=_place)


def _place(move: Move) -> tuple[bool, ...]:
    """Health checks wait for a stranded replica. A former primary takes its place back as soon as it is upgraded."""
    instance = move.instance
    return not move.is_stranded, instance.kind == "server", not instance.is_linked, instance.state.hand_back


def require_safe(fleet: Fleet, moves: Sequence[Move]) -> None:
    restarting = [move for move in moves if move.restarts]
    refuse((move.node.name, reason) for move in restarting for reason in refuse_valkey(move.node, move.target.release))
    servers = {move.node.name: move for move in restarting if move.shard}
    refuse((name, reason) for name, move in servers.items() for reason in _refuse_downgrade(move))
    refuse(_refuse_split(fleet, servers))
    refuse((name, reason) for name, move in servers.items() for reason in _refuse_outage(fleet, move))
    nodes = [move.node for move in servers.values()]
    restart_rules.require_restartable(fleet, nodes, settings_apply_first=False, upgrades=True)


def _refuse_downgrade(move: Move) -> Iterator[str]:
    """A replica needs no data of its own, as long as it can copy that of its primary."""
    source, new = move.primary or move.instance.release, move.target.release
    if source and not new.loads_data_of(source):
        yield (
            f"{new} cannot load the data of {source}, nor replicate it. Declare a version that can. To go back, "
            "restore a backup or the snapshot from before the upgrade, which loses the writes since then."
        )


def _refuse_split(fleet: Fleet, moves: Mapping[str, Move]) -> Iterator[tuple[str, str]]:
    """Any replica may take over from a primary, and a former primary takes its place back. All must follow then."""
    for name, shard in shards_by_host(fleet).items():
        move = moves.get(name)
        if not ((move and move.leads_replicas) or fleet.by_name[name].server.state.hand_back):
            continue
        ends = {node.name: node.server.release for node in shard.nodes}
        ends.update({host: moves[host].target.release for host in ends if host in moves})
        if not share_a_format(filter(None, ends.values())):
            versions = name_some([f"{release} on {host}" for host, release in ends.items()])
            split = f"Its shard would end with {versions}, and the older could not follow the newer."
            yield name, f"{split} Declare one version."
        elif move and move.leaves_format and (reason := why_partial(fleet)):
            order = "This primary goes to a new data format only after all its replicas, in a run on the whole fleet"
            yield name, f"{order}; but {reason}. Run it without --limit, or list dead hosts in valkey_fleet_absent."


def _refuse_outage(fleet: Fleet, move: Move) -> Iterator[str]:
    """A run that was killed in a switchover can have left a primary that Sentinel is about to make a replica."""
    server = move.instance
    views = [view for node in fleet.nodes for view in node.monitored.values()]
    as_replica = [view for view in views if move.node.link_address in map(Address.of, view["known_replicas"])]
    deposed = len(as_replica) > len(views) / 2
    if server.state.in_service and not (
        server.primary or deposed or move.leads_replicas or move.node.spec.allow_restart
    ):
        yield (
            "No replica can take over from this server, so its clients are cut off while it restarts. Set "
            "valkey_server_allow_restart: true to accept that."
        )
