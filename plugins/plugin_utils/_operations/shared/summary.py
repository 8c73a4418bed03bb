"""What a run tells its user: warnings, and the closing summary. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date

from ....module_utils._cluster.nodes import ailment
from ....module_utils._config.names import TLS_PATHS
from ....module_utils._pki.certificates import format_time, not_after, parse_certificates
from ....module_utils._replication.address import Address
from ....module_utils._servers import NEWEST_VALKEY, dotted
from ..._model.fleet import Fleet, Instance, Node
from ..._model.plan import Request
from ..._model.removal import describe_removed
from ..._model.state import Label
from ..._model.store import Authority
from ..._topology.cluster_health import cluster_view, describe_slots, describe_spread
from ..._topology.links import uses_another_password
from ..._topology.member import Member
from ..._topology.peers import find_distrust
from ..._topology.replication import current_primary
from ..._transport.report import NEXT_STEP
from ..._validation.coverage import left_out
from ..._validation.running_versions import describe_mix, describe_pending
from ..._wording import by_host, by_message, name_some
from .restart_rules import pending


def summarise(fleet: Fleet, request: Request) -> list[str]:
    """Return what was done, where to connect, and what the user should know although the run leaves it as it is."""
    return [
        *_describe_coverage(fleet),
        *([describe_removed(fleet.removed)] if fleet.removed else []),
        *describe_done(fleet, request),
        *_describe_fleet(fleet),
        *_describe_encryption(fleet),
        *([f"{mix} Run upgrade to bring it to one."] if (mix := describe_mix(fleet)) else []),
        *by_message((node.name, each) for node in fleet.nodes for each in _notices(node, fleet, request.check_mode)),
    ]


def describe_done(fleet: Fleet, request: Request) -> list[str]:
    lost = set(fleet.lost)
    done = by_host((each.host, each.text) for each in dict.fromkeys(request.done) if each.host not in lost)
    return ["Done:", *done] if done else [] if request.check_mode else ["Nothing had to be changed."]


def _describe_coverage(fleet: Fleet) -> list[str]:
    lost = set(fleet.lost)
    causes = {
        "failed or could not be reached": fleet.lost,
        "did not take part": [host for host in left_out(fleet) if host not in lost],
    }
    reasons = [f"{name_some(hosts)} {cause}" for cause, hosts in causes.items() if hosts]
    reasons += ["valkey_fleet_partial is set"] if fleet.spec.fleet.partial else []
    return [f"This was a partial run: {'; '.join(reasons)}. What follows is only about its hosts."] if reasons else []


def _describe_encryption(fleet: Fleet) -> Iterator[str]:
    store = fleet.spec.store
    previous = {"passphrase": store.previous_passphrase, "ca_passphrase": store.previous_ca_passphrase}
    variables = [f"valkey_fleet_previous_{option}" for option, given in previous.items() if given]
    # A job that signs a certificate does change its own copy, which then looks finished.
    if store.vanishes and (variables or fleet.store.reencrypted):
        yield (
            "This AWX job cannot change the store's encryption, since what it writes vanishes with it. Run site once "
            "elsewhere, and commit the store, before you remove a previous passphrase."
        )
    elif variables and fleet.store.exists and not fleet.store.reencrypted:
        yield f"The store no longer needs {' or '.join(variables)}. Commit it or back it up, then remove that."


def _notices(node: Node, fleet: Fleet, check_mode: bool) -> Iterator[str]:
    yield from _exposure(node)
    yield from _newer_release(node)
    if (names := pending(node)) and not (check_mode and node.spec.allow_restart):
        yield f"A restart is pending for {name_some(names)}. Set valkey_server_allow_restart, or run restart."
    yield from _stale_logins(node, fleet)
    for kind, instance in node.instances.items():
        yield from (f"WARNING, {kind}: {each.text}" for each in instance.state.conditions)
        if waiting := describe_pending(node, instance):
            yield f"{waiting} Run upgrade."
        if instance.serving and instance.state.service.state == "deactivating":
            yield f"The {kind} refused to stop, and systemd still waits for that. Its log says why; then run restart."
        if instance.managed and not instance.running:
            yield f"The {kind} is stopped, so its users could not be compared."
        if not node.spec.purge and (users := instance.predicted("users").undeclared):
            yield f"Users that are not declared: {name_some(users)}. Declare them, or set valkey_acl_purge."
        if uses_another_password(instance) and not check_mode:
            yield "A link still logs in with an earlier password. Run site on the whole fleet to change that."
        for label in instance.state.predictions:
            yield from instance.predicted(label).warnings


def left_alone(fleet: Fleet, rotated: str | None = None) -> list[str]:
    """Return the differences from the inventory that a rotation does not touch. ``rotated`` is its user, if any."""
    return by_message(
        (node.name, f"Not as declared, and left as it is: {drift}. site would reset that.")
        for node, instance in fleet.instances()
        if instance.serving and (drift := "; ".join(_other_drift(instance, rotated)))
    )


def _other_drift(instance: Instance, rotated: str | None) -> Iterator[str]:
    rules = sorted({*instance.predicted("users").changed_rules, *instance.predicted("node").changed_rules})
    users = sorted(set(instance.predicted("users").changed_users or ()) - {rotated, *rules})
    labels: tuple[Label, ...] = ("settings", "tls", "tls_settings")
    directives = sorted({name for each in labels for name in instance.predicted(each).changed_settings} - {*TLS_PATHS})
    for what, names in {"the rules of": rules, "the users": users, "the directives": directives}.items():
        if names:
            yield f"{what} {name_some(names)}"


def _newer_release(node: Node) -> Iterator[str]:
    release = node.host.release
    if any(each.spec.redis for each in node.instances.values()):
        yield f"It runs {release}. The playbook upgrade takes it to Valkey."
    elif release and release.is_untested:
        yield (
            f"{release} is newer than {dotted(NEWEST_VALKEY)}, the last that this collection was "
            "tested with. It is managed all the same, and is itself asked which directives and commands it has."
        )


def _exposure(node: Node) -> Iterator[str]:
    if node.spec.default_user == "unmanaged" and node.main.setup.default_user == "open":
        yield "Whoever can connect gets in as 'default', without a password. Lock it once its clients have moved."
    stage, port = node.main.spec.stage, node.main.spec.plain_port
    if stage and stage in NEXT_STEP:
        yield f"Plaintext is open on port {port}, which site leaves as it is. Run enable_tls, step {NEXT_STEP[stage]}."
    elif stage and node.has_server and node.spec.tls.plaintext_port:
        yield f"enable_tls has closed port {port}, and it stays closed. Remove valkey_tls_plaintext_port."


def _stale_logins(node: Node, fleet: Fleet) -> Iterator[str]:
    if node.spec.tls.certificate_user != "off":
        named = {client.login for client in fleet.store.clients}
        for name in sorted(user.name for user in node.spec.users if user.password_hashes and user.name in named):
            yield f"A certificate from when '{name}' was certificate_only still logs in as it. Rename the user."


def failed_handshakes(node: Node, only_running: bool = False) -> Iterator[str]:
    """Yield the ways in which a new TLS connection to a node's instances is not what its files promise."""
    certificate = node.main.predicted("files").certificate
    for kind, instance in node.instances.items() if node.has_tls else ():
        if only_running and not instance.running:
            continue
        handshake = instance.state.handshake
        if not handshake or handshake.problem:
            problem = handshake.problem if handshake else "no port is open"
            full = [each.text for each in instance.state.conditions if each.id == "clients-near-limit"]
            yield " ".join([f"A new TLS connection to the {kind} fails: {problem}.", *full])
        elif certificate and handshake.served != certificate.fingerprint:
            yield f"The {kind} serves another certificate than the one in {node.spec.tls.dir}."


def distrust(nodes: Sequence[Node]) -> list[str]:
    """Return who distrusts whom, by the handshakes of the inspection."""
    return find_distrust({node.name: node.main.state.peers for node in nodes}, lambda _address: None)


def _describe_fleet(fleet: Fleet) -> list[str]:
    """Return where to connect, under which CA, and what expires next."""
    nodes = fleet.nodes
    endpoints = [
        str(Address(node.spec.address, node.spec.tls.port)) for node in nodes if node.has_server and node.has_tls
    ]
    modes = " or ".join(sorted({node.spec.tls.client_auth for node in nodes}))
    lines = [f"Connect with TLS to {name_some(endpoints)} (client certificates: {modes})."] if endpoints else []
    lines += describe_topology(fleet)
    if not (authority := fleet.store.ca):
        return lines
    kept = "an outside one" if authority.issuer == "outside" else f"kept in {fleet.spec.store.place}"
    roots = _roots_in_use(nodes, authority)
    ends = [(min(roots.values()), "the CA")]
    for node in nodes:
        if certificate := node.main.predicted("files").certificate:
            ends.append((certificate.not_after, f"the certificate of {node.name}"))
    when, what = min(ends)
    return [
        *lines,
        f"CA: SHA-256 {name_some(list(roots))}, {kept}.",
        f"Next expiry: {what}, on {when[:10]}.",
        *_ca_notices(fleet, ends[0][0]),
    ]


def _roots_in_use(nodes: Sequence[Node], authority: Authority) -> dict[str, str]:
    """Return when the CA ends, by its fingerprint. An outside issuer may list many roots that sign no node."""
    used = {node.root.fingerprint: node.root.certificate for node in nodes if node.root}
    ends = {
        name: format_time(not_after(parse_certificates(pem.encode())[0]))
        for name, pem in used.items()
        if authority.issuer == "outside" and name in authority.roots
    }
    return ends or {authority.fingerprint: authority.not_after}


def _ca_notices(fleet: Fleet, end: str) -> list[str]:
    if rotation := fleet.store.rotation:
        return [f"A CA rotation is open since {rotation.since} ({rotation.stage}). Finish it with rotate_ca."]
    left = (date.fromisoformat(end[:10]) - fleet.now.date()).days
    warning = f"WARNING: The CA ends in {left} days, and no certificate outlives it. Replace it with rotate_ca."
    return [warning] if left <= fleet.spec.tls.ca_warn_days else []


def describe_topology(fleet: Fleet) -> list[str]:
    nodes, topology = fleet.nodes, fleet.spec.topology
    if topology.mode == "cluster":
        return _describe_cluster(nodes)
    primary = current_primary([Member.of(node) for node in nodes]) if topology.mode != "standalone" else None
    lines = [f"Primary: {Address.of(primary)}."] if primary else []
    if sentinels := [str(Address(node.spec.address, node.sentinel.spec.link_port)) for node in nodes if node.sentinel]:
        lines.append(f"Sentinels for '{topology.sentinel_name}': {name_some(sentinels)}.")
    return lines


def _describe_cluster(nodes: Sequence[Node]) -> list[str]:
    view = cluster_view(nodes)
    if view is None:
        return []
    known = list(view["nodes"])
    shards, failed = sum(bool(each["slots"]) for each in known), sum(bool(ailment(each)) for each in known)
    down = f", and {failed} more that do not answer" if failed else ""
    spread = describe_spread(nodes)
    return [
        f"Cluster: {shards} shards on {len(known) - failed} nodes{down}.",
        *([f"WARNING: {spread}"] if spread else []),
        *describe_slots(nodes, shards),
    ]
