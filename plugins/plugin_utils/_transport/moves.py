"""The actions that take a fleet to the next stage, or to the one before. Pure.

Every action may be repeated, and each move is planned from what was observed, so a step can stop anywhere.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from .._model.spec import Stage
from .seen import Fleet, Seen

Do = Literal["servers", "roll_sentinels", "stop_sentinels", "start_sentinels", "handshakes", "health_check"]


@dataclass(frozen=True)
class Move:
    do: Do
    hosts: Mapping[str, dict[str, object]]
    """The options of valkey_transport, by host."""
    stage: Stage | None = None


Actions = list[Move]


@dataclass(frozen=True)
class Moves:
    """``movers`` are the instances that have to change."""

    fleet: Fleet
    token: str
    disconnect: bool

    def ports(self, stage: Stage, movers: Sequence[Seen]) -> Actions:
        """Open or close a port: on the data servers live, and on the Sentinels by one restart at a time."""
        servers = [one for one in movers if one.kind == "server"]
        closing = {"disconnect": True} if self.disconnect and stage != "added" else {}
        if not servers:
            actions: Actions = []
        elif not self.fleet.clustered:
            actions = [self._servers(stage, servers, **closing)]
        elif stage == "removed":
            actions = [self._servers(stage, servers, **closing), self._collect(stage)]
        else:
            actions = [*self._replicas_first(stage, servers, closing), self._collect(stage)]
        if sentinels := [one for one in movers if one.kind == "sentinel"]:
            hosts = {one.host: _target(one, stage) for one in sentinels}
            actions.append(Move("roll_sentinels", hosts, stage))
        return actions

    def links(self, stage: Stage, movers: Sequence[Seen]) -> Actions:
        """Move replication, the bus and Sentinel to TLS (``switched``) or back (``added``)."""
        fleet = self.fleet
        if fleet.clustered:
            # Nodes that disagree already are doing harm, so no time is spent on arming them.
            if fleet.half_switched or all(one.stage == stage for one in movers):
                return [self._servers(stage, movers), self._collect(stage)]
            steps = [self._servers(stage, movers, cluster_step=step, token=self.token) for step in ("arm", "fire")]
            return [*steps, self._collect(stage)]
        if not fleet.sentinels:
            return [self._servers(stage, movers)]
        beside = {one.host for one in fleet.servers}
        action = self._servers(stage, [*fleet.servers, *(one for one in fleet.sentinels if one.host not in beside)])
        for one in (one for one in fleet.sentinels if one.host in beside):
            action.hosts[one.host]["sentinel_path"] = one.path
        return [bare("stop_sentinels", fleet.sentinels), action, bare("start_sentinels", fleet.sentinels)]

    def _replicas_first(self, stage: Stage, servers: Sequence[Seen], closing: Mapping[str, object]) -> Actions:
        """A replica dials anew when its primary's ports change. If they already have, it announces them again."""
        replicas = [one for one in servers if one.role == "replica"]
        followed = {one.cluster["primary_id"] for one in replicas if one.cluster}
        early = [
            one for one in self.fleet.servers if one.stage == stage and one.cluster and one.cluster["id"] in followed
        ]
        primaries = self._servers(stage, [one for one in servers if one.role != "replica"], **closing)
        again = self._servers(stage, early, cluster_step="reannounce", **closing)
        moves = (self._servers(stage, replicas, **closing), Move("servers", {**primaries.hosts, **again.hosts}, stage))
        return [move for move in moves if move.hosts]

    def _collect(self, stage: Stage) -> Move:
        return self._servers(stage, self.fleet.servers, cluster_step="collect")

    def _servers(self, stage: Stage, servers: Sequence[Seen], **options: object) -> Move:
        peers = [{name: value for name, value in asdict(peer).items() if value} for peer in self.fleet.peers]
        hosts = {one.host: {**_target(one, stage), "peers": peers, **options} for one in servers}
        return Move("servers", hosts, stage)


def bare(do: Do, instances: Sequence[Seen]) -> Move:
    """Return an action that needs no options."""
    return Move(do, {one.host: {} for one in instances})


def _target(one: Seen, stage: Stage) -> dict[str, object]:
    return {"stage": stage, "plain_port": one.plain_port, "tls_port": one.tls_port}
