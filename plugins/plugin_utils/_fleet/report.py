"""What a run tells its user: warnings, and the closing summary. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date

from ...module_utils._replication.address import Address
from .._topology.replication import current_primary
from .._transport.report import NEXT_STEP
from .._wording import name_some
from .node import Node, Run
from .restarts import pending
from .store import store_place
from .topology import as_member


def notices(node: Node, run: Run) -> Iterator[str]:
    """Yield what the user should know about a node although the run leaves it as it is."""
    yield from _exposure(node)
    if names := pending(node):
        yield f"A restart is pending for {name_some(names)}. Set valkey_server_allow_restart, or run restart."
    yield from _stale_logins(node, run)
    for kind, instance in node.instances.items():
        if instance.managed and not instance.running:
            yield f"The {kind} is stopped, so its users could not be compared."
        if not node.declared["purge"] and (users := instance.rehearsal("users").get("undeclared")):
            yield f"Users that are not declared: {name_some(users)}. Declare them, or set valkey_acl_purge."
        if instance.is_linked and instance.rehearsal("link").get("login_changed") and not run.check_mode:
            yield "A link still logs in with an earlier password. A whole run moves it."
        for label in instance.survey["rehearsal"]:
            yield from instance.rehearsal(label).get("warnings", [])


def _exposure(node: Node) -> Iterator[str]:
    found = node.server.survey["found"] or {}
    if node.declared["record"]["valkey_acl_default_user"] == "unmanaged" and found.get("default_user") == "open":
        yield "Whoever can connect gets in as 'default', without a password. Lock it once its clients have moved."
    stage, port = node.server.declared["stage"], node.server.declared["plain_port"]
    if stage in NEXT_STEP:
        yield f"Plaintext is open on port {port}, which site leaves as it is. Run enable_tls, step {NEXT_STEP[stage]}."
    elif stage and node.declared["tls"]["plaintext_port"]:
        yield f"enable_tls has closed port {port}, and it stays closed. Remove valkey_tls_plaintext_port."


def _stale_logins(node: Node, run: Run) -> Iterator[str]:
    if node.declared["tls"]["certificate_user"] != "off":
        named = {client["login"] for client in run.store.get("clients", [])}
        users = [user["name"] for user in node.declared["users"] if user["options"].get("password_hashes")]
        for name in sorted(named.intersection(users)):
            yield f"A certificate from when '{name}' was certificate_only still logs in as it. Rename the user."


def failed_handshakes(node: Node) -> Iterator[str]:
    """Yield the ways in which a new TLS connection to a node's instances is not what its files promise."""
    certificate = node.server.rehearsal("files").get("certificate")
    for kind, instance in node.instances.items() if node.has_tls else ():
        handshake = instance.survey["handshake"]
        if problem := handshake["problem"] if handshake else "no port is open":
            yield f"A new TLS connection to the {kind} fails: {problem}."
        elif certificate and handshake["served"] != certificate["fingerprint"]:
            yield f"The {kind} serves another certificate than the one in {node.declared['tls']['dir']}."


def summarise(nodes: Sequence[Node], run: Run) -> list[str]:
    """Return where to connect, under which CA, and what expires next."""
    endpoints = [str(Address(node.declared["address"], node.declared["tls"]["port"])) for node in nodes if node.has_tls]
    modes = " or ".join(sorted({node.declared["tls"]["client_auth"] for node in nodes}))
    lines = [f"Connect with TLS to {name_some(endpoints)} (client certificates: {modes})."] if endpoints else []
    lines += _describe_topology(nodes)
    if not run.store.get("ca"):
        return lines
    authority = run.store["ca"]
    kept = "an outside one" if authority["issuer"] == "outside" else f"kept in {store_place(nodes[0].declared)}"
    ends = [(authority["not_after"], "the CA")]
    for node in nodes:
        if certificate := node.server.rehearsal("files").get("certificate"):
            ends.append((certificate["not_after"], f"the certificate of {node.name}"))
    when, what = min(ends)
    return [
        *lines,
        f"CA: SHA-256 {authority['fingerprint']}, {kept}.",
        f"Next expiry: {what}, on {when[:10]}.",
        *_ca_notices(nodes[0].declared["tls"]["ca_warn_days"], run),
    ]


def _ca_notices(warn_days: int, run: Run) -> list[str]:
    if rotation := run.store["rotation"]:
        return [f"A CA rotation is open since {rotation['since']} ({rotation['stage']}). Finish it with rotate_ca."]
    left = (date.fromisoformat(run.store["ca"]["not_after"][:10]) - date.fromisoformat(run.today)).days
    warning = f"WARNING: The CA ends in {left} days, and no certificate outlives it. Replace it with rotate_ca."
    return [warning] if left <= warn_days else []


def _describe_topology(nodes: Sequence[Node]) -> list[str]:
    topology = nodes[0].declared["topology"]
    if topology["mode"] == "cluster":
        view = next((node.server.survey["cluster"] for node in nodes if node.server.survey["cluster"]), None)
        shards = sum(bool(known["slots"]) for known in view["nodes"]) if view else 0
        return [f"Cluster: {shards} shards on {len(view['nodes'])} nodes."] if view else []
    primary = current_primary([as_member(node) for node in nodes]) if topology["mode"] != "standalone" else None
    lines = [f"Primary: {Address.of(primary)}."] if primary else []
    watchers = [(node.declared["address"], node.instances.get("sentinel")) for node in nodes]
    if sentinels := [str(Address(address, each.declared["link_port"])) for address, each in watchers if each]:
        lines.append(f"Sentinels for '{topology['sentinel_name']}': {name_some(sentinels)}.")
    return lines
