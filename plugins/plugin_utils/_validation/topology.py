"""The specs that would break the links which a node has, or empty its replicas. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._replication.address import Address
from .._model.adoption import record_of
from .._model.fleet import Fleet, Instance, Node
from .._model.state import Record
from .coverage import why_partial

_FIXED_ONCE_LINKED = ("valkey_server_address", "valkey_tls_port", "valkey_topology_bus_port")


def refuse_topology(fleet: Fleet) -> Iterator[tuple[str, str]]:
    """Yield hosts, and the ways in which a spec would break the links that they have."""
    nodes, whole = fleet.servers, why_partial(fleet) is None
    addresses = {node.link_address for node in nodes}
    copied = {node.server.primary for node in nodes if node.server.has_data}
    for node in nodes:
        yield from ((node.name, reason) for reason in _refuse_node(node, addresses))
        if _would_lead_empty(node):
            reasons = _refuse_empty_primary(node, node.link_address in copied, whole)
            yield from ((node.name, reason) for reason in reasons)


def _refuse_node(node: Node, addresses: set[Address]) -> Iterator[str]:
    server, mode = node.server, node.spec.topology.mode
    record = server.state.record or Record()
    linked = bool(server.primary or server.replicas) or server.stored.get("cluster-enabled") == "yes"
    if mode != "cluster" and server.stored.get("cluster-enabled") == "yes":
        yield "This server is in cluster mode, which site never takes apart. Set valkey_topology_mode: cluster."
    elif mode == "standalone" and linked and record.valkey_topology_mode not in (None, mode):
        yield f"This server replicates. Set valkey_topology_mode: {record.valkey_topology_mode}, or end its links."
    elif linked and mode != "standalone":
        for variable in (each for each in _FIXED_ONCE_LINKED if each != "valkey_tls_port" or not server.spec.stage):
            if (before := getattr(record, variable)) not in (None, getattr(record_of(node.spec), variable)):
                yield f"Peers know this node by {variable}: {before}. Keep that, or replace the node."
    if (
        record.valkey_topology_upstream
        and not node.spec.topology.upstream
        and server.primary is not None
        and server.primary not in addresses
    ):
        yield (
            "This server still replicates its upstream. Declare valkey_topology_upstream again; or promote one host "
            "with REPLICAOF NO ONE, point the others at it, and run again."
        )
    if "sentinel" not in node.instances and record.valkey_topology_sentinel_port in node.host.listening:
        yield (
            "A Sentinel runs here but is no longer declared. Declare it again; or stop and disable its service, and "
            "send SENTINEL RESET to the others, one at a time."
        )
    if node.becomes_cluster and server.state.in_service and not (server.has_data or node.spec.allow_restart):
        yield "Cluster mode takes a restart of this empty server. Set valkey_server_allow_restart: true."


def _would_lead_empty(node: Node) -> bool:
    server, topology = node.server, node.spec.topology
    starts_as_replica = server.stored.get("replicaof", "no one").lower() != "no one"
    leads = topology.mode != "standalone" and not topology.upstream
    return leads and not (server.serving or starts_as_replica or _restores_its_data(server))


def _restores_its_data(server: Instance) -> bool:
    """A snapshot of a server that takes none is left over from a full sync, and may be of any age."""
    persists = server.stored.get("save") != "" or server.stored.get("appendonly", "").lower() == "yes"
    return server.has_data and persists


def _refuse_empty_primary(node: Node, replicas_have_data: bool, whole: bool) -> Iterator[str]:
    """Replicas copy whatever their primary has when it comes back, be it stopped or rebuilt."""
    if replicas_have_data:
        yield (
            "This primary is down and has no data to start from, so starting it would empty its replicas. Wait for "
            "the failover; without Sentinel or a cluster, send REPLICAOF NO ONE to one replica and point the others "
            "at it. Then run again."
        )
    elif not whole and node.server.managed and node.server.stored.get("cluster-enabled") != "yes":
        yield "This server would start as an empty primary, which its replicas would copy. Run on the whole fleet."
