"""The reasons not to adopt a server as it is declared, or to change a fleet that enable_tls is moving. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from ...module_utils._pki.certificates import fingerprint, parse_certificates
from ...module_utils._replication.address import Address
from ...module_utils._replication.observe import upstream
from .._wording import name_some
from .certificates import trust_of
from .default_user import former_link_users
from .first_contact import SENTINELS_ELSEWHERE, has_all_rights, known_as, mode_of, watched_set
from .node import Instance, Node, Run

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


def refuse_adoption(nodes: Sequence[Node], run: Run, partial: str | None) -> Iterator[tuple[str, str]]:
    """Yield hosts and reasons."""
    adopting = any(node.server.adopting for node in nodes)
    replicas = {node.link_address: _replicas_of(node) for node in nodes if adopting}
    watched = adopting and any(map(watched_set, nodes))
    for node in nodes:
        for instance in node.instances.values():
            if instance.declared["stage"]:
                yield from ((node.name, reason) for reason in _ports(node, instance))
            if node.declared["adopt"] and _is_dormant(instance):
                yield (
                    node.name,
                    "A stopped server with data or a set-up of its own is here. Start it, to have it adopted.",
                )
            if instance.adopting:
                reasons = instance.survey["obstacles"] or [*_process(node, instance), *_tls(node, instance, run)]
                yield from ((node.name, reason) for reason in reasons)
        if node.server.adopting and not node.server.survey["obstacles"]:
            reasons = [*_outside_site(run), *_default_user(node)]
            reasons += list(_mode(node, watched)) or ([] if partial else list(_addresses(node, replicas)))
            yield from ((node.name, reason) for reason in reasons)
    if partial and not run.restart:
        yield from _partial_run(nodes, run, partial)
    if not any(node.declared["adopt"] and _is_dormant(node.server) for node in nodes):
        yield from _mixed_stages(nodes, adopting)


def _is_dormant(instance: Instance) -> bool:
    """Otherwise it is a package's fresh server, which is set up like a new one."""
    survey = instance.survey
    if survey["record"] is not None or instance.running or not survey["found"] or instance.declared["kind"] != "server":
        return False
    linked = "replicaof" in instance.stored or instance.stored.get("cluster-enabled") == "yes"
    return instance.has_data or linked or survey["found"]["default_user"] == "password"


def _outside_site(run: Run) -> Iterator[str]:
    if run.restart or "server" not in run.roles:
        yield "This server is not adopted yet. Run site first."


def _partial_run(nodes: Sequence[Node], run: Run, partial: str) -> Iterator[tuple[str, str]]:
    """Adoption gives links a new login, and a run after an interrupted adoption does the rest of that."""
    linked = "server" in run.roles and nodes[0].declared["topology"]["mode"] != "standalone"
    newcomers = [node for node in nodes if linked and node.server.adopting and not node.server.survey["obstacles"]]
    together = f"Linked servers are adopted together, as they get a new login to each other, but {partial}. Run on all."
    yield from ((node.name, together) for node in newcomers)
    if not newcomers and "topology" in run.roles and former_link_users(nodes):
        yield nodes[0].name, f"Links get a new login only when every node has its account, but {partial}. Run on all."


def _process(node: Node, instance: Instance) -> Iterator[str]:
    """A restart must bring back the same program, as the same account."""
    found, declared, kind = instance.survey["found"], node.declared, instance.declared["kind"]
    variable = "valkey_server_service" if kind == "server" else "valkey_topology_sentinel_service"
    if found["unit"] is None:
        yield f"The {kind} is not run by a systemd service, so nothing could start it again. Put it under one first."
    elif found["unit"] != instance.survey["service"]["name"]:
        yield f"The {kind} is run by the service {found['unit']}. If that is its own, set {variable} to it."
    for key in ("user", "group"):
        if found[f"process_{key}"] not in (None, declared[key]):
            yield f"The {kind} runs as the {key} {found[f'process_{key}']}. Set valkey_server_{key} to it."
    if kind == "server" and not node.host["installed"]:
        directory = PurePosixPath(found["executable"] or "").parent
        yield f"Valkey runs from {directory}. Set valkey_server_bin_dir to that, and valkey_server_install: false."


def _default_user(node: Node) -> Iterator[str]:
    found, mode = node.server.survey["found"], node.declared["record"]["valkey_acl_default_user"]
    if "valkey_acl_default_user" in node.declared["unset"] and found["default_user"] != "locked":
        yield (
            "Clients may be using 'default', which a mere default value does not lock. Set valkey_acl_default_user: "
            "password (with today's in valkey_acl_default_passwords) or unmanaged to keep them working, or locked."
        )
    elif mode == "password" and found["default_user"] != "locked" and not has_all_rights(found):
        yield "'default' has narrow rights, and valkey_acl_default_user: password would give it all. Set unmanaged."


def _mode(node: Node, watched: bool) -> Iterator[str]:
    topology, found = node.declared["topology"], mode_of(node)
    if found == "sentinel" == topology["mode"] and not watched:
        yield SENTINELS_ELSEWHERE
    elif found not in (topology["mode"], "standalone") and (found, topology["mode"]) != ("replication", "sentinel"):
        yield f"This server is part of a {found} set-up. Set valkey_topology_mode: {found}."
    sets = node.instances["sentinel"].survey["sentinel"] if "sentinel" in node.instances else None
    view = (sets or {}).get(topology["sentinel_name"])
    if view and view["peers"] >= topology["sentinel_count"]:
        yield (
            f"{view['peers'] + 1} Sentinels watch this set, and {topology['sentinel_count']} are declared. The others "
            "would be left without a login. Each must run beside a data server of the fleet: declare or move them."
        )
    bus_port = node.server.survey["found"]["bus_port"]
    if topology["mode"] == "cluster" and bus_port not in (None, topology["bus_port"]):
        yield f"The cluster bus is on port {bus_port}. Set valkey_topology_bus_port to that."


def _replicas_of(node: Node) -> dict[Address, str] | None:
    """Return how a server spells each of its replicas, if it could be asked."""
    seen = node.server.survey["replication"]
    return {Address.of(replica): str(Address.of(replica)) for replica in seen["replicas"]} if seen else None


def _addresses(node: Node, replicas: Mapping[Address, Mapping[Address, str] | None]) -> Iterator[str]:
    """Valkey compares addresses as text, so a node under a second name would count as another node."""
    address, seen = node.declared["address"], node.server.survey["replication"]
    if node.declared["topology"]["mode"] == "standalone" or node.declared["topology"]["upstream"]:
        return
    if (announced := known_as(node)) and announced.lower() != address:
        yield f"Peers know this node as {announced}. Set valkey_server_address to that."
    primary = None if node.server.survey["cluster"] else upstream(seen)
    if primary and primary not in replicas:
        yield (
            f"Its primary {primary} is no host of the fleet by that address. Add that host, or set its "
            "valkey_server_address to this spelling."
        )
    elif primary and seen["link_up"] and (listed := replicas[primary]) is not None and node.link_address not in listed:
        known = name_some(list(listed.values()))
        yield f"Its primary knows it as one of {known}. Set valkey_server_address to its own."


def _tls(node: Node, instance: Instance, run: Run) -> Iterator[str]:
    """A server that speaks TLS already keeps its port, its CAs, and the clients that it lets in."""
    found, declared = instance.survey["found"], node.declared
    if not found["tls_port"]:
        return
    if found["tls_port"] != instance.declared["tls_port"]:
        yield f"It speaks TLS on port {found['tls_port']}. Set {instance.port_variable} to that."
    if "valkey_tls_client_auth" in declared["unset"] and found["client_auth"] != "required":
        yield f"Client certificates are {found['client_auth']} here. Set valkey_tls_client_auth, to that or required."
    if found["certificate_user"] != "off" and "valkey_tls_certificate_user" in declared["unset"]:
        yield f"Certificates log users in here. Set valkey_tls_certificate_user: {found['certificate_user']}, or off."
    if (
        found["protocols"]
        and "tlsv1.2" not in map(str.lower, found["protocols"])
        and "valkey_tls_protocols" in declared["unset"]
    ):
        yield "It takes only TLSv1.3, which a mere default value does not loosen. Set valkey_tls_protocols."
    if instance.declared["stage"] == "added" and instance.survey["cluster"] and not found["tls_links"]:
        yield "Replicas would lose their links here. Close tls-port, and leave opening it to enable_tls."
    present = _fingerprints(found["foreign_trust"])
    roots = run.store["ca"]["roots"] if run.store.get("ca") else []
    issuer = declared["tls"]["issuer"]
    covered = present <= _fingerprints(trust_of(declared, run.store), issuer["pair"].get("chain"))
    if (present.isdisjoint(roots) or not covered) if present else issuer["kind"] != "files":
        yield (
            "It speaks TLS under CAs of its own, and other ones would cut its clients off. Declare its files with "
            "valkey_tls_issuer: files and its CAs in valkey_tls_chain; rotate_ca can move it to another issuer later."
        )


def _fingerprints(*texts: str | None) -> set[str]:
    return {fingerprint(each) for text in texts for each in parse_certificates((text or "").encode())}


def _ports(node: Node, instance: Instance) -> Iterator[str]:
    plain, declared = instance.declared["plain_port"], node.declared["tls"]["plaintext_port"]
    if instance is node.server and declared not in (0, plain):
        yield f"Its plaintext port is {plain}, and only enable_tls closes that. Set valkey_tls_plaintext_port: {plain}."
    found = instance.survey["found"]["tls_port"]
    if not instance.adopting and found not in (0, instance.declared["tls_port"]):
        yield f"enable_tls has opened port {found}. Set {instance.port_variable} to that."


def _mixed_stages(nodes: Sequence[Node], adopting: bool) -> Iterator[tuple[str, str]]:
    """Linked instances must agree on the transport. One that the collection sets up itself speaks only TLS."""
    if nodes[0].declared["topology"]["mode"] == "standalone":
        return
    stages = {(node.name, kind): each.declared["stage"] for node in nodes for kind, each in node.instances.items()}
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
