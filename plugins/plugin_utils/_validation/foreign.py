"""A server that somebody else set up: its topology, its address, and what no variable can get around. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from ...module_utils._replication.address import Address
from .._model.fleet import Instance, Node
from .._model.spec import Mode
from .._model.state import SentinelView, Setup
from .own_tls import OwnTls


def mode_of(node: Node) -> Mode:
    """Return the topology that a running server is part of."""
    server = node.main
    if server.state.cluster:
        return "cluster"
    if server.state.watched or watched_set(node):
        return "sentinel"
    return "replication" if server.primary or server.replicas else "standalone"


def known_as(node: Node) -> str | None:
    """Return the address that a server gives its peers and clients, if it gives one."""
    setup, cluster = node.main.setup, node.main.state.cluster
    myself = next((each for each in cluster["nodes"] if "myself" in each["flags"]), {}) if cluster else {}
    hostname = myself.get("hostname") if setup.endpoint_type == "hostname" else None
    return hostname or setup.announced or myself.get("address") or None


def watched_set(node: Node) -> tuple[str, SentinelView] | None:
    """A package's Sentinel that nobody has set up monitors an example with no peers, which does not count."""
    in_use = ((name, view) for name, view in node.monitored.items() if view["peers"] or view["known_replicas"])
    return next(in_use, None)


def primary_outside_a_cluster(node: Node) -> Address | None:
    return None if node.main.state.cluster else node.main.primary


def addresses_of(nodes: Sequence[Node]) -> dict[str, str]:
    """Return the address to declare, by host: the one that its peers use, or else one that its certificate names."""
    dialled = {node.main.primary.host for node in nodes if node.main.primary}
    leaders = [node.name for node in nodes if node.has_server and not node.main.is_linked]
    as_primary = {leaders[0]: dialled.pop()} if len(dialled) == len(leaders) == 1 else {}
    return {node.name: _address(node, as_primary.get(node.name)) for node in nodes}


def _address(node: Node, as_primary: str | None) -> str:
    state, declared = node.main.state, node.spec.address
    if mode_of(node) == "standalone":
        return known_as(node) or OwnTls.of(state.setup).name_instead_of(declared) or declared
    return known_as(node) or state.link_source or as_primary or declared


def lasting_obstacles(node: Node, instance: Instance) -> Iterator[str]:
    """Yield what has to be changed on the host itself, beyond what its inspection has named."""
    setup, kind = instance.setup, instance.spec.kind
    if setup.unit is None:
        yield f"The {kind} is not run by a systemd service, so nothing could start it again. Put it under one first."
    server = node.main.setup
    if server.is_known and (setup.process_user, setup.process_group) != (server.process_user, server.process_group):
        yield (
            f"The Sentinel runs as {setup.process_user}:{setup.process_group}, and the server as "
            f"{server.process_user}:{server.process_group}. Run both under one account."
        )
    if setup.plain_port and setup.tls_port and instance.state.cluster and not setup.tls_links:
        yield "Replicas would lose their links here. Close tls-port, and leave opening it to enable_tls."


def included_password(instance: Instance) -> Iterator[str]:
    """It stands in the way once ``default`` is managed, which takes that line away."""
    if where := instance.setup.included_requirepass:
        name = PurePosixPath(instance.spec.config_file).name
        yield f"{where} sets requirepass in an included file, and only {name} is edited. Move the line there."


def between_nodes(nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """Yield hosts, and the obstacles that show only when linked servers are seen together."""
    linked = [node for node in nodes if mode_of(node) != "standalone"]
    transports = {node.name: _transport(node.main.setup) for node in linked}
    if len(set(transports.values())) > 1:
        advice = "Make tls-port, tls-replication and tls-cluster alike on all."
        yield from ((name, f"The server has {has}, unlike others. {advice}") for name, has in transports.items())
    hosts = {address.lower() for address in addresses_of(nodes).values()}
    watchers = sum(bool(watched_set(node)) for node in nodes)
    for node in linked:
        primary = primary_outside_a_cluster(node)
        if primary and primary.host.lower() not in hosts:
            yield node.name, f"Its primary {primary} is no host of this run. Include it."
        if (watched := watched_set(node)) and watched[1]["peers"] >= watchers:
            yield (
                node.name,
                f"{watched[1]['peers'] + 1} Sentinels watch this set, and {watchers} were found. Include the hosts of "
                "the others, with valkey_topology_sentinel_only: true for any that has no data server; or send "
                "SENTINEL RESET if they are gone.",
            )


def _transport(setup: Setup) -> str:
    ports = " and ".join(name for name, port in (("a plain", setup.plain_port), ("a TLS", setup.tls_port)) if port)
    return f"{ports or 'no'} port, and {'TLS' if setup.tls_links else 'plaintext'} links"
