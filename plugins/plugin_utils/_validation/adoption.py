"""The reasons not to adopt a server as it is declared, or to change a fleet that enable_tls is moving. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ...module_utils._pki.certificates import fingerprint, parse_certificates
from ...module_utils._replication.address import Address
from .._model.fleet import Fleet, Instance, Node
from .._model.plan import Role
from .._model.store import Store
from .._resources.certificates import trust_of
from .._topology.links import former_link_users
from .._wording import name_some
from .coverage import why_partial
from .first_contact import SENTINELS_ELSEWHERE, has_all_rights, paths_beside_redis
from .foreign import included_password, known_as, lasting_obstacles, mode_of, primary_outside_a_cluster, watched_set

_HAS = {
    "plain": "has no TLS port",
    "added": "has a TLS port and plaintext links",
    "switched": "has a plain port and TLS links",
    "removed": "speaks only TLS",
    None: "is new, or speaks only TLS",
}
_ALIGN = "Make tls-port, tls-replication and tls-cluster alike on all by hand, and add new hosts after enable_tls."
_CATCH_UP = (
    "Run the unfinished step of enable_tls again. For a host that was absent meanwhile: stop its services, delete its "
    "configuration files, its data and its directory under /etc/keyfleet, and site sets it up anew."
)


def refuse_adoption(fleet: Fleet, roles: Collection[Role]) -> Iterator[tuple[str, str]]:
    """Yield hosts and reasons."""
    nodes, partial = fleet.nodes, why_partial(fleet)
    adopting = any(node.main.adopting for node in nodes)
    replicas = {node.link_address: _replicas_of(node) for node in fleet.servers if adopting}
    watched = adopting and any(map(watched_set, nodes))
    for node in nodes:
        for instance in node.instances.values():
            if instance.spec.stage:
                yield from ((node.name, reason) for reason in _ports(node, instance))
            if node.spec.adopt and _is_dormant(instance):
                yield (
                    node.name,
                    "A stopped server with data or a set-up of its own is here. Start it, to have it adopted.",
                )
            if _runs_redis(node) and not (instance.state.record or instance.state.in_service):
                yield node.name, f"A new {instance.kind} would be Valkey, and this host runs Redis. Run upgrade first."
            if instance.adopting:
                reasons = instance.state.obstacles or [*_process(node, instance), *_tls(node, instance, fleet.store)]
                yield from ((node.name, reason) for reason in reasons)
        if node.main.adopting and not node.main.state.obstacles:
            reasons = [*_outside_site(roles), *(_default_user(node) if node.has_server else ())]
            reasons += list(_mode(node, watched)) or ([] if partial else list(_addresses(node, replicas)))
            yield from ((node.name, reason) for reason in reasons)
    if partial:
        yield from _partial_run(fleet, roles, partial)
    if not any(node.spec.adopt and _is_dormant(node.main) for node in nodes):
        yield from _mixed_stages(nodes, adopting)


def _runs_redis(node: Node) -> bool:
    return any(each.spec.redis for each in node.instances.values())


def _is_dormant(instance: Instance) -> bool:
    """Otherwise it is a package's fresh server, which is set up like a new one."""
    state = instance.state
    if state.record is not None or instance.running or not state.setup.is_known or instance.spec.kind != "server":
        return False
    linked = "replicaof" in instance.stored or instance.stored.get("cluster-enabled") == "yes"
    return instance.has_data or linked or state.setup.default_user == "password"


def _outside_site(roles: Collection[Role]) -> Iterator[str]:
    if "server" not in roles:
        yield "This server is not adopted yet. Run site first."


def _partial_run(fleet: Fleet, roles: Collection[Role], partial: str) -> Iterator[tuple[str, str]]:
    """Adoption gives links a new login, and a run after an interrupted adoption does the rest of that."""
    nodes, linked = fleet.nodes, "server" in roles and fleet.spec.topology.mode != "standalone"
    newcomers = [node for node in nodes if linked and node.main.adopting and not node.main.state.obstacles]
    together = f"Linked servers are adopted together, as they get a new login to each other, but {partial}. Run on all."
    yield from ((node.name, together) for node in newcomers)
    if not newcomers and "topology" in roles and former_link_users(fleet):
        yield nodes[0].name, f"Links get a new login only when every node has its account, but {partial}. Run on all."


def _process(node: Node, instance: Instance) -> Iterator[str]:
    """A restart must bring back the same program, as the same account."""
    setup, spec, kind = instance.setup, node.spec, instance.spec.kind
    variable = "valkey_server_service" if kind == "server" else "valkey_topology_sentinel_service"
    yield from lasting_obstacles(node, instance)
    if setup.unit not in (None, instance.state.service.name):
        yield f"The {kind} is run by the service {setup.unit}. If that is its own, set {variable} to it."
    for key, actual, declared in (("user", setup.process_user, spec.user), ("group", setup.process_group, spec.group)):
        if actual not in (None, declared):
            yield f"The {kind} runs as the {key} {actual}. Set valkey_server_{key} to it."
    for key, path in paths_beside_redis(node).items() if instance.spec.redis and kind == "server" else ():
        yield f"The default is in a directory of Valkey's own account. Set valkey_server_{key}: {path}"
    if instance is node.main and not node.host.installed:
        directory = PurePosixPath(setup.executable or "").parent
        yield f"Valkey runs from {directory}. Set valkey_server_bin_dir to that, and valkey_server_install: false."


def _default_user(node: Node) -> Iterator[str]:
    setup, mode = node.server.setup, node.spec.default_user
    yield from included_password(node.server) if mode != "unmanaged" else ()
    if "valkey_acl_default_user" in node.spec.unset and setup.default_user != "locked":
        yield (
            "Clients may be using 'default', so it is not locked unless you ask for that. Set valkey_acl_default_user: "
            "password (with today's in valkey_acl_default_passwords) or unmanaged to keep them working, or locked."
        )
    elif mode == "password" and setup.default_user != "locked" and not has_all_rights(setup):
        yield "'default' has narrow rights, and valkey_acl_default_user: password would give it all. Set unmanaged."


def _mode(node: Node, watched: bool) -> Iterator[str]:
    topology, found = node.spec.topology, mode_of(node)
    if found == "sentinel" == topology.mode and not watched:
        yield SENTINELS_ELSEWHERE
    elif found not in (topology.mode, "standalone") and (found, topology.mode) != ("replication", "sentinel"):
        yield f"This server is part of a {found} set-up. Set valkey_topology_mode: {found}."
    view = node.monitored.get(topology.sentinel_name)
    if view and view["peers"] >= topology.sentinel_count:
        yield (
            f"{view['peers'] + 1} Sentinels watch this set, and {topology.sentinel_count} are declared. The others "
            "would be left without a login. Add their hosts to the fleet, with valkey_topology_sentinel_only: true for "
            "any that has no data server."
        )
    bus_port = node.main.setup.bus_port
    if topology.mode == "cluster" and bus_port not in (None, topology.bus_port):
        yield f"The cluster bus is on port {bus_port}. Set valkey_topology_bus_port to that."


def _replicas_of(node: Node) -> dict[Address, str] | None:
    """Return how a server spells each of its replicas, if it could be asked."""
    return {each: str(each) for each in node.server.replicas} if node.server.state.replication else None


def _addresses(node: Node, replicas: Mapping[Address, Mapping[Address, str] | None]) -> Iterator[str]:
    """Valkey compares addresses as text, so a node under a second name would count as another node."""
    address, seen = node.spec.address, node.main.state.replication
    if node.spec.topology.mode == "standalone" or node.spec.topology.upstream or not node.has_server:
        return
    if (announced := known_as(node)) and announced.lower() != address:
        yield f"Peers know this node as {announced}. Set valkey_server_address to that."
    primary = primary_outside_a_cluster(node)
    if primary and primary not in replicas:
        yield (
            f"Its primary {primary} is no host of the fleet by that address. Add that host, or set its "
            "valkey_server_address to this spelling."
        )
    elif (
        primary
        and seen
        and seen["link_up"]
        and (listed := replicas[primary]) is not None
        and node.link_address not in listed
    ):
        known = name_some(list(listed.values()))
        yield f"Its primary knows it as one of {known}. Set valkey_server_address to its own."


def _tls(node: Node, instance: Instance, store: Store) -> Iterator[str]:
    """A server that speaks TLS already keeps its port, its CAs, and the clients that it lets in."""
    setup, spec = instance.setup, node.spec
    if not (setup.tls_port or setup.plain_port) and "valkey_tls_port" in spec.unset:
        yield "It has only a unix socket, and adopting it opens a TLS port. Set valkey_tls_port to agree to that."
    if not setup.tls_port:
        return
    if setup.tls_port != instance.spec.tls_port:
        yield f"It speaks TLS on port {setup.tls_port}. Set {instance.spec.port_variable} to that."
    if "valkey_tls_client_auth" in spec.unset and setup.client_auth != "required":
        yield f"Client certificates are {setup.client_auth} here. Set valkey_tls_client_auth, to that or required."
    if setup.certificate_user != "off" and "valkey_tls_certificate_user" in spec.unset:
        yield f"Certificates log users in here. Set valkey_tls_certificate_user: {setup.certificate_user}, or off."
    if setup.protocols and "tlsv1.2" not in map(str.lower, setup.protocols) and "valkey_tls_protocols" in spec.unset:
        yield "It takes only TLSv1.3, and the default would allow TLSv1.2 as well. Set valkey_tls_protocols."
    present = _fingerprints(setup.foreign_trust)
    roots = store.ca.roots if store.ca else []
    issuer = spec.tls.issuer
    covered = present <= _fingerprints(trust_of(spec, store), str(issuer.pair.get("chain", "")))
    if (present.isdisjoint(roots) or not covered) if present else issuer.kind != "files":
        yield (
            "It speaks TLS under CAs of its own, and other ones would cut its clients off. Declare its files with "
            "valkey_tls_issuer: files and its CAs in valkey_tls_chain; rotate_ca can move it to another issuer later."
        )


def _fingerprints(*texts: str | None) -> set[str]:
    return {fingerprint(each) for text in texts for each in parse_certificates((text or "").encode())}


def _ports(node: Node, instance: Instance) -> Iterator[str]:
    plain, declared = instance.spec.plain_port, node.spec.tls.plaintext_port
    if instance.kind == "server" and declared not in (0, plain):
        yield f"Its plaintext port is {plain}, and only enable_tls closes that. Set valkey_tls_plaintext_port: {plain}."
    found = instance.setup.tls_port
    if not instance.adopting and found not in (0, instance.spec.tls_port):
        yield f"enable_tls has opened port {found}. Set {instance.spec.port_variable} to that."


def _mixed_stages(nodes: Sequence[Node], adopting: bool) -> Iterator[tuple[str, str]]:
    """Linked instances must agree on the transport. One that the collection sets up itself speaks only TLS."""
    if nodes[0].spec.topology.mode == "standalone":
        return
    stages = {(node.name, kind): each.spec.stage for node in nodes for kind, each in node.instances.items()}
    present = set(stages.values())
    if not {"plain", "added"} & present or len(present) == 1:
        return
    for (name, kind), stage in stages.items():
        if adopting:
            yield name, f"The {kind} {_HAS[stage]}, unlike others. {_ALIGN}"
        elif stage is None:
            yield name, f"A new {kind} speaks only TLS, and the fleet's links do not yet. Add it after enable_tls."
        elif None not in present:
            yield name, f"The {kind} is at the stage '{stage}', unlike others. {_CATCH_UP}"
