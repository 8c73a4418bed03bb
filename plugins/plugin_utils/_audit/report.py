"""The one judgement of an audit: every rule over all that was seen, as the document of audit.json. Pure."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ...module_utils._audit.text import printable
from ...module_utils._pki.certificates import format_time
from .._fleet.node import Data, Node
from . import expiry, links, state, trust, users
from .catalogue import CATALOGUE, SEVERITIES
from .certificates import read_materials
from .exposure import find_exposure
from .model import Finding, Fleet, Subject

FORMAT = 1

_FAILING = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


def gather(
    declarations: Sequence[Data], visits: Sequence[Data], surveys: Sequence[Data], now: datetime, **run: Any
) -> Fleet:
    """Pair each host with what its loops over valkey_audit_info and valkey_info registered, failures included."""
    subjects, surveyed = [], []
    unreached: dict[str, str] = {}
    taken: set[tuple[str, str]] = set()
    for declared, visit, survey in zip(declarations, visits, surveys):
        for kind, seen in zip(("server", "sentinel"), visit.get("results") or [visit]):
            if "state" not in seen:
                unreached.setdefault(declared["name"], _reason(seen))
            elif kind in declared["instances"] or _is_discovery(seen, taken):
                subjects.append(Subject(declared, seen, kind))
                taken.add((seen["machine"], seen["config_file"]))
        results = survey.get("results") or [survey]
        if all("rehearsal" in result for result in results):
            surveyed.append(Node.pair(declared, results))
        elif failure := next((each for each in results if each.get("failed") or each.get("unreachable")), None):
            unreached.setdefault(declared["name"], f"It was not compared with the declaration: {_reason(failure)}")
    return Fleet(declarations, subjects, unreached, surveyed, now=now, **run)


def _is_discovery(seen: Data, taken: set[tuple[str, str]]) -> bool:
    """Packages ship a sentinel.conf, so an undeclared Sentinel counts only if it runs; and only for one host."""
    return seen["state"] in ("serving", "refused") and (seen["machine"], seen["config_file"]) not in taken


def _reason(failure: Data) -> str:
    return " ".join(str(failure.get("msg", "The task failed.")).split())[:400]


def judge(fleet: Fleet) -> dict[str, Any]:
    materials = read_materials(fleet)
    groups = trust.group_by_trust(materials)
    resolved = links.resolve_links(fleet)
    terms = expiry.list_terms(fleet, materials)
    found = [
        *state.find_gaps(fleet),
        *state.find_store_faults(fleet),
        *state.find_drift(fleet),
        *state.find_unapplied(fleet),
        *find_exposure(fleet),
        *trust.find_wrong_certificates(fleet, materials, links.handed_out(resolved)),
        *trust.find_distrust(groups),
        *expiry.find_expiry(fleet, terms),
        *links.find_bad_links(resolved, materials, fleet.now),
        *links.find_bad_buses(fleet, groups, materials),
        *users.find_bad_users(fleet),
        *users.find_differing_users(links.find_families(fleet, resolved)),
    ]
    findings = _merge(found, fleet)
    inputs = fleet.declared["inputs"]
    counts = {severity: sum(finding["severity"] == severity for finding in findings) for severity in SEVERITIES}
    report: dict[str, Any] = printable(
        {
            "format": FORMAT,
            "fleet": fleet.declared["fleet"]["name"],
            "time": format_time(fleet.now),
            "fail_on": inputs["fail_on"],
            "warn_days": inputs["warn_days"],
            "failed": any(counts[severity] for severity in _FAILING[inputs["fail_on"]]),
            "counts": counts,
            "findings": findings,
            "nodes": list(_describe_nodes(fleet)),
            "certificates": expiry.describe_terms(fleet, terms),
            "trust": trust.describe_trust(groups),
            "users": users.describe_users(fleet),
        }
    )
    return report


def _merge(found: Iterable[Finding], fleet: Fleet) -> list[dict[str, Any]]:
    """Return each finding once with all its nodes, the gravest first."""
    managed = {subject.name for subject in fleet.subjects if subject.managed}
    merged: dict[tuple[str, str, str, str], dict[str, None]] = {}
    moving = {
        each.name
        for each in fleet.subjects
        if each.managed and each.declared["instances"].get(each.kind, {}).get("stage")
    }
    for each in found:
        if each.id in ("plaintext-port", "link-plaintext") and moving.issuperset(each.nodes):
            each = replace(each, playbook="enable_tls", inputs=())
        command = _command(each, managed.issuperset(each.nodes), fleet.declared["fleet"]["name"])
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
    """Where no single command mends a node that is not managed, site prints how to take it over."""
    playbook, inputs = finding.playbook or CATALOGUE[finding.id].playbook, list(finding.inputs)
    if not managed and finding.by_hand:
        return finding.by_hand
    if not managed and playbook != "audit":
        playbook, inputs = "site", []
    inputs += [] if fleet == "valkey" else [f"valkey_target={fleet}"]
    words = [word for each in inputs for word in ("-e", each)]
    return shlex.join(["ansible-playbook", "-i", "inventory", f"keyfleet.valkey.{playbook}", *words])


def _describe_nodes(fleet: Fleet) -> Iterator[dict[str, Any]]:
    by_host: dict[str, list[Subject]] = {host: [] for host in fleet.members}
    for subject in fleet.subjects:
        by_host[subject.declared["name"]].append(subject)
    unknown = dict.fromkeys(("managed", "version", "role", "port", "tls_port", "client_auth"))
    for host, subjects in by_host.items():
        if not subjects:
            why = "unreachable" if host in fleet.unreached else "skipped"
            yield {"name": host, "host": host, "kind": "server", "state": why, **unknown}
        for subject in subjects:
            settings = subject.settings
            yield {
                "name": subject.name,
                "host": host,
                "kind": subject.kind,
                **{key: subject.seen[key] for key in ("state", "managed", "version", "role")},
                "port": int(settings.get("port", 0)) or None,
                "tls_port": int(settings.get("tls-port", 0)) or None,
                "client_auth": settings.get("tls-auth-clients"),
            }
