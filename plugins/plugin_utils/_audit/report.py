"""Every rule of the audit over all that was observed, as the document of audit.json. Pure."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ...module_utils._audit.text import printable
from ...module_utils._pki.certificates import format_time
from .._model.fleet import Fleet
from .._resources.revocation import TryRevokedCertificates
from .._topology import stale
from . import backups, clients, expiry, links, state, trust, users
from .catalogue import CATALOGUE, SEVERITIES
from .certificates import read_materials
from .document import FindingRow, NodeRow, Report
from .exposure import find_exposure
from .model import Audit, Finding, Subject
from .observed import AuditState

FORMAT = 1
LABEL = "audit"

_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


def gather(fleet: Fleet) -> Audit:
    """Pair each host with its results of valkey_audit_info, failures included."""
    subjects = []
    unreached: dict[str, str] = {}
    taken: set[tuple[str, str]] = set()
    for spec in fleet.specs:
        results = fleet.results_of(spec.name)
        for kind, seen in results.by_kind(LABEL, AuditState).items():
            if kind in spec.instances or _is_discovery(seen, taken):
                subjects.append(Subject(spec, seen, kind))
                taken.add((seen.machine, seen.config_file))
        # An instance that is busy or refuses the login has a finding of its own.
        serving = {kind for kind, seen in results.by_kind(LABEL, AuditState).items() if seen.state == "serving"}
        telling = [
            each for each in results.outcomes if each.label != TryRevokedCertificates.label or each.kind in serving
        ]
        if failures := replace(results, outcomes=telling).failures:
            unreached[spec.name] = _shortened(failures[0])
        elif spec.name in fleet.uninspected:
            unreached[spec.name] = f"It was not compared with the inventory: {_shortened(fleet.uninspected[spec.name])}"
    return Audit(fleet, subjects, unreached)


def _is_discovery(seen: AuditState, taken: set[tuple[str, str]]) -> bool:
    """Packages ship a sentinel.conf, so an undeclared Sentinel counts only if it runs; and only for one host."""
    return seen.state in ("serving", "refused", "busy") and (seen.machine, seen.config_file) not in taken


def _shortened(failure: str) -> str:
    return " ".join(failure.split())[:400]


def make_report(fleet: Fleet) -> Report:
    audit = gather(fleet)
    materials = read_materials(audit)
    groups = trust.group_by_trust(materials)
    resolved = links.resolve_links(audit)
    terms = expiry.list_terms(audit, materials)
    gone = stale.find(fleet)
    found = [
        *state.find_gaps(audit),
        *state.find_conditions(audit),
        *state.find_stale_members(gone),
        *state.find_store_faults(audit),
        *state.find_drift(audit),
        *state.find_unapplied(audit),
        *state.find_unfinished_upgrades(audit),
        *find_exposure(audit),
        *trust.find_wrong_certificates(audit, materials, links.handed_out(resolved)),
        *trust.find_distrust(groups),
        *expiry.find_expiry(audit, terms),
        *links.find_bad_links(links.except_to(gone, resolved), materials, audit.now),
        *links.find_bad_buses(audit, groups, materials, gone),
        *users.find_bad_users(audit),
        *users.find_revoked(audit),
        *clients.find_accepted(audit),
        *clients.find_old_passwords(audit),
        *backups.find_old_backup(audit),
        *users.find_differing_users(links.find_families(audit, resolved)),
    ]
    findings = _merge(found, audit)
    inputs = audit.spec.inputs
    counts = {severity: sum(finding["severity"] == severity for finding in findings) for severity in SEVERITIES}
    report: Report = {
        "format": FORMAT,
        "fleet": audit.spec.fleet.name,
        "time": format_time(audit.now),
        "fail_on": inputs.fail_on,
        "warn_days": inputs.warn_days,
        "failed": any(counts[severity] for severity in _FAILING[inputs.fail_on]),
        "counts": counts,
        "findings": findings,
        "nodes": list(_describe_nodes(audit)),
        "certificates": expiry.describe_terms(audit, terms),
        "clients": clients.describe_clients(audit),
        "trust": trust.describe_trust(groups),
        "users": users.describe_users(audit),
        "last_backup": backups.describe_last_backup(audit),
    }
    cleaned: Report = printable(report)
    return cleaned


def _merge(found: Iterable[Finding], audit: Audit) -> list[FindingRow]:
    """Return each finding once with all its nodes, the gravest first."""
    managed = {subject.name for subject in audit.subjects if subject.managed}
    merged: dict[tuple[str, str, str, str], dict[str, None]] = {}
    moving = {
        each.name
        for each in audit.subjects
        if each.managed and each.kind in each.spec.instances and each.spec.instances[each.kind].stage
    }
    for each in found:
        if each.id in ("plaintext-port", "link-plaintext") and moving.issuperset(each.nodes):
            each = replace(each, playbook="enable_tls", inputs=())
        command = _command(each, managed.issuperset(each.nodes), audit.spec.fleet.name)
        merged.setdefault((each.severity, each.id, each.cause, command), {}).update(dict.fromkeys(each.nodes))
    order = list(CATALOGUE)
    return [
        {
            "id": name,
            "severity": severity,
            "title": CATALOGUE[name].title,
            "nodes": list(merged[severity, name, cause, command]),
            "cause": cause,
            "advice": CATALOGUE[name].advice,
            "command": command,
        }
        for severity, name, cause, command in sorted(merged, key=lambda k: (SEVERITIES.index(k[0]), order.index(k[1])))
    ]


def _command(finding: Finding, managed: bool, fleet: str) -> str:
    """Where no single command fixes a node that is not managed, site prints how to take it over."""
    playbook, inputs = finding.playbook or CATALOGUE[finding.id].playbook, list(finding.inputs)
    if not managed and finding.by_hand:
        return finding.by_hand
    if not managed and playbook != "audit":
        playbook, inputs = "site", []
    inputs += [] if fleet == "valkey" else [f"valkey_target={fleet}"]
    words = [word for each in inputs for word in ("-e", each)]
    return shlex.join(["ansible-playbook", "-i", "inventory", f"keyfleet.valkey.{playbook}", *words])


def _describe_nodes(audit: Audit) -> Iterator[NodeRow]:
    by_host: dict[str, list[Subject]] = {host: [] for host in audit.fleet.members}
    for subject in audit.subjects:
        by_host[subject.spec.name].append(subject)
    for host, subjects in by_host.items():
        if not subjects:
            why = "unreachable" if host in audit.unreached else "skipped"
            yield NodeRow(
                name=host,
                host=host,
                kind="server" if host in audit.fleet.server_members else "sentinel",
                state=why,
                managed=None,
                version=None,
                role=None,
                port=None,
                tls_port=None,
                client_auth=None,
            )
        for subject in subjects:
            yield NodeRow(
                name=subject.name,
                host=host,
                kind=subject.kind,
                state=subject.seen.state,
                managed=subject.managed,
                version=subject.seen.version,
                role=subject.seen.role,
                port=int(subject.settings.get("port", 0)) or None,
                tls_port=int(subject.settings.get("tls-port", 0)) or None,
                client_auth=subject.settings.get("tls-auth-clients"),
            )
