"""Findings about what could be audited at all, the store, and how far nodes are from their declaration. Pure."""

from __future__ import annotations

from collections.abc import Iterator

from .._fleet.node import Instance
from .._wording import name_some
from .certificates import stored_authorities
from .model import Finding, Fleet, Subject, cli, names_of

_STATES = {"unconfigured": "config-unreadable", "stopped": "server-stopped", "refused": "login-refused"}
_UNCOMPARED = "No node was compared with the declaration."
_DETAILS = ("changed_users", "changed_settings", "changes")
_PARTS = {"node": "set-up", "files": "TLS files", "tls": "TLS settings"}


def find_gaps(fleet: Fleet) -> Iterator[Finding]:
    """Yield what the audit could not see, so that silence never passes for health."""
    for host, reason in fleet.unreached.items():
        yield Finding("node-unreachable", [host], reason)
    visited = {declared["name"] for declared in fleet.declarations}
    for host in (host for host in fleet.members if host not in visited):
        absent = host in fleet.declared["fleet"]["absent"]
        yield Finding("node-skipped", [host], "It is in valkey_fleet_absent." if absent else "It is outside this run.")
    for subject in fleet.subjects:
        if not subject.serving:
            start = f"systemctl start valkey-{subject.kind}" if subject.seen["state"] == "stopped" else None
            yield Finding(_STATES[subject.seen["state"]], [subject.name], subject.seen["problem"], start)


def find_store_faults(fleet: Fleet) -> Iterator[Finding]:
    holders = [subject for subject in fleet.subjects if subject.seen["authorities"]]
    if "exists" not in fleet.store or "missing" not in fleet.secrets:
        failure = fleet.secrets if "exists" in fleet.store else fleet.store
        yield Finding("store-unreadable", [], f"{failure.get('msg')} {_UNCOMPARED}")
    elif holders and not fleet.store["exists"] and (fleet.secrets["missing"] or not fleet.store.get("ca")):
        cause = f"These nodes have a fleet's CA, but there is no store at {fleet.declared['store']['path']}."
        yield Finding("store-missing", names_of(holders), f"{cause} {_UNCOMPARED}")
    elif holders:
        known = {*fleet.store["retired"], *(authority.fingerprint for authority in stored_authorities(fleet))}
        if foreign := [subject for subject in holders if known.isdisjoint(subject.seen["authorities"])]:
            cause = f"These nodes trust no CA that the store or the issuer's variables have. {_UNCOMPARED}"
            yield Finding("store-ca-untrusted", names_of(foreign), cause)


def find_drift(fleet: Fleet) -> Iterator[Finding]:
    """Yield what the rehearsals would change. Without the right store they would change everything."""
    if any(find_store_faults(fleet)):
        return
    subjects = {(subject.declared["name"], subject.kind): subject for subject in fleet.serving}
    for node in fleet.surveyed:
        for kind, instance in node.instances.items():
            if (subject := subjects.get((node.name, kind))) and instance.serving:
                yield from _drift_of(subject, instance)


def _drift_of(subject: Subject, instance: Instance) -> Iterator[Finding]:
    parts = []
    for label, result in instance.survey["rehearsal"].items():
        if "refusal" in result:
            yield Finding("drift", [subject.name], f"site would refuse: {result['refusal']}")
        elif result.get("changed") or result.get("needs_certificate"):
            details = name_some([each for key in _DETAILS for each in result.get(key) or ()]) or result.get("reason")
            parts.append(_PARTS.get(label, label) + (f" ({details})" if details else ""))
        # What the file still lacks is drift, and no restart would bring it.
        known = {*subject.seen["pending_restart"], *result.get("changed_settings", ())}
        if unlisted := sorted(set(result.get("pending_restart", ())) - known):
            yield _pending(subject, unlisted)
    if instance.declared["unsettled"] and subject.kind == "server":
        yield Finding(
            "restart-pending", [subject.name], "Only a restart gives it a unix socket and an ACL file.", lesser=True
        )
    if parts:
        yield Finding("drift", [subject.name], f"site would change: {'; '.join(parts)}.")


def find_unapplied(fleet: Fleet) -> Iterator[Finding]:
    """Yield the differences between each running server and its own file."""
    for subject in fleet.serving:
        if names := subject.seen["pending_restart"]:
            yield _pending(subject, names)
        if names := subject.seen["unsaved_settings"]:
            cause = f"The running server and its file disagree on {name_some(names)}."
            yield Finding("settings-unsaved", [subject.name], cause, cli("CONFIG", "REWRITE"))


def _pending(subject: Subject, names: list[str]) -> Finding:
    cause = f"Only a restart brings the file's {name_some(names)} into force."
    return Finding("restart-pending", [subject.name], cause, f"systemctl restart valkey-{subject.kind}")
