"""Findings about what could be audited at all, the store, and how far nodes are from their spec. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .._model.fleet import Instance
from .._topology.cluster_health import describe_spread
from .._topology.stale import Listed
from .._validation.firewall import compare
from .._validation.running_versions import describe_mix, describe_pending, has_mixed_formats
from .._validation.store import NO_STORE_IN_JOB
from .._wording import name_some
from .certificates import stored_authorities
from .model import Audit, Finding, Subject, cli, names_of

_STATES = {
    "unconfigured": "config-unreadable",
    "stopped": "server-stopped",
    "refused": "login-refused",
    "busy": "server-busy",
}
_UNCOMPARED = "No node was compared with the inventory."
_PARTS = {"node": "set-up", "files": "TLS files", "tls": "TLS settings"}


def find_gaps(audit: Audit) -> Iterator[Finding]:
    """Yield what the audit could not see, so that a lack of findings is not taken for good health."""
    for host, reason in audit.unreached.items():
        yield Finding("node-unreachable", [host], reason)
    visited = {spec.name for spec in audit.fleet.specs}
    for host in (host for host in audit.fleet.members if host not in visited):
        absent = host in audit.spec.fleet.absent
        yield Finding("node-skipped", [host], "It is in valkey_fleet_absent." if absent else "It is outside this run.")
    for host in audit.fleet.removed:
        yield Finding("node-skipped", [host], "remove_node has removed it. Take it out of the fleet's group.")
    for subject in audit.subjects:
        if not subject.serving:
            start = f"systemctl start valkey-{subject.kind}" if subject.seen.state == "stopped" else None
            yield Finding(_STATES[subject.seen.state], [subject.name], subject.seen.problem, start)


def find_conditions(audit: Audit) -> Iterator[Finding]:
    """Yield what keeps servers from serving, or would after the loss of one machine."""
    for subject in audit.serving:
        yield from (Finding(each.id, [subject.name], each.text) for each in subject.seen.conditions)
    if spread := describe_spread(audit.fleet.nodes):
        yield Finding("primaries-uneven", [], spread)


def find_stale_members(stale: Sequence[Listed]) -> Iterator[Finding]:
    if stale:
        cause = f"Down, and no host of the fleet: {name_some([each.label for each in stale])}."
        yield Finding("member-stale", [], cause, inputs=[f"valkey_member={','.join(each.name for each in stale)}"])


def find_unfinished_upgrades(audit: Audit) -> Iterator[Finding]:
    for subject in audit.serving:
        node = audit.fleet.by_name.get(subject.spec.name)
        if node and subject.kind in node.instances and (cause := describe_pending(node, node.instances[subject.kind])):
            yield Finding("upgrade-pending", [subject.name], cause)
    if mix := describe_mix(audit.fleet):
        yield Finding("versions-differ", [], mix, lesser=not has_mixed_formats(audit.fleet))


def find_store_faults(audit: Audit) -> Iterator[Finding]:
    holders = [subject for subject in audit.subjects if subject.seen.authorities]
    if failure := audit.fleet.store_failure:
        yield Finding("store-unreadable", [], f"{failure} {_UNCOMPARED}")
    elif holders and not audit.store.exists and (audit.secrets.missing or not audit.store.ca):
        cause = f"These nodes have a fleet's CA, but there is no store at {audit.spec.store.path}."
        cause = NO_STORE_IN_JOB if audit.spec.store.vanishes else cause
        yield Finding("store-missing", names_of(holders), f"{cause} {_UNCOMPARED}")
    elif holders:
        known = {*audit.store.retired, *(authority.fingerprint for authority in stored_authorities(audit))}
        if foreign := [subject for subject in holders if known.isdisjoint(subject.seen.authorities)]:
            cause = f"These nodes trust no CA that the store or the issuer's variables have. {_UNCOMPARED}"
            yield Finding("store-ca-untrusted", names_of(foreign), cause)


def find_drift(audit: Audit) -> Iterator[Finding]:
    """Yield what site would change. Without the right store it would change everything."""
    if any(find_store_faults(audit)):
        return
    subjects = {(subject.spec.name, subject.kind): subject for subject in audit.serving}
    for node in audit.fleet.nodes:
        for kind, instance in node.instances.items():
            if (subject := subjects.get((node.name, kind))) and instance.serving:
                yield from _drift_of(subject, instance)
        firewall = compare(node, audit.fleet)
        name = next((each.name for kind in node.instances if (each := subjects.get((node.name, kind)))), None)
        if name:
            yield from (Finding("drift", [name], f"site would refuse: {each}") for each in firewall.refusals)
            yield from (Finding("drift", [name], f"site would {each}.") for each in firewall.steps)


def _drift_of(subject: Subject, instance: Instance) -> Iterator[Finding]:
    parts = []
    for label, result in instance.state.predictions.items():
        if result.refusal:
            yield Finding("drift", [subject.name], f"site would refuse: {result.refusal}")
        elif result.changed or result.needs_certificate:
            details = name_some(result.changes or result.changed_users or result.changed_settings) or result.reason
            parts.append(_PARTS.get(label, label) + (f" ({details})" if details else ""))
        # What the file still lacks is drift, and no restart would bring it.
        if unlisted := sorted(set(result.pending_restart) - {*subject.seen.pending_restart, *result.changed_settings}):
            yield _pending(subject, unlisted)
    if instance.spec.lacks_socket_or_acl_file and subject.kind == "server":
        yield Finding(
            "restart-pending", [subject.name], "Only a restart gives it a unix socket and an ACL file.", lesser=True
        )
    if parts:
        yield Finding("drift", [subject.name], f"site would change: {'; '.join(parts)}.")


def find_unapplied(audit: Audit) -> Iterator[Finding]:
    """Yield the differences between each running server and its own file."""
    for subject in audit.serving:
        if names := subject.seen.pending_restart:
            yield _pending(subject, names)
        if names := subject.seen.unsaved_settings:
            cause = f"The running server and its file disagree on {name_some(names)}."
            yield Finding("settings-unsaved", [subject.name], cause, cli("CONFIG", "REWRITE"))


def _pending(subject: Subject, names: Sequence[str]) -> Finding:
    cause = f"Only a restart brings the file's {name_some(names)} into force."
    return Finding("restart-pending", [subject.name], cause, f"systemctl restart valkey-{subject.kind}")
