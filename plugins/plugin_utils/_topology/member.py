"""One host of a fleet, as the planners see it: what was declared for it and what was observed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._model.fleet import Node
from .._model.state import ClusterView, ReplicationView, SentinelView


@dataclass(frozen=True)
class Member:
    """The observations ``replication``, ``cluster`` and ``sentinel`` are None on a bare or stopped host."""

    name: str
    address: str
    port: int
    bus_port: int
    machine: str
    zone: str | None
    running: bool
    has_data: bool
    """Whether it holds keys, when running; whether it has data files, when stopped."""
    replication: ReplicationView | None
    cluster: ClusterView | None
    sentinel_port: int | None
    """None where no Sentinel is declared."""
    sentinel: Mapping[str, SentinelView] | None
    set_up: bool
    """False for a bare host."""
    has_server: bool = True
    """If not, ``port``, ``running`` and ``set_up`` are those of its Sentinel."""

    @classmethod
    def of(cls, node: Node) -> Member:
        main, topology = node.main, node.spec.topology
        return cls(
            name=node.name,
            address=node.spec.address,
            port=main.spec.link_port,
            bus_port=topology.bus_port,
            machine=node.host.machine,
            zone=topology.zone,
            running=main.serving,
            has_data=node.has_server and main.has_data,
            replication=main.state.replication,
            cluster=main.state.cluster,
            sentinel_port=topology.sentinel_port,
            sentinel=node.sentinel.state.sentinel if node.sentinel else None,
            set_up=main.managed,
            has_server=node.has_server,
        )
