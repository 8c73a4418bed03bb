"""A report as a table for the terminal, and as metrics for Prometheus's textfile collector. Pure."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby

from .document import FindingRow, Report

_MOST_NODES = 3

Sample = tuple[dict[str, str], int]


def by_kind(report: Report) -> Iterator[tuple[FindingRow, list[FindingRow], list[str]]]:
    """Yield for each id and severity its first finding, all of them, and all their nodes."""
    for _key, each in groupby(report["findings"], key=lambda finding: (finding["severity"], finding["id"])):
        findings = list(each)
        yield findings[0], findings, list(dict.fromkeys(node for finding in findings for node in finding["nodes"]))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def verdict(report: Report) -> str:
    found = ", ".join(count(number, severity) for severity, number in report["counts"].items() if number)
    audited = sum(node["state"] == "serving" for node in report["nodes"])
    return f"{found or 'No findings'}; {audited} of {count(len(report['nodes']), 'node')} audited in full."


def backup_age(report: Report) -> list[str]:
    last = report["last_backup"]
    return [f"The last backup is {count(last['age_hours'], 'hour')} old: {last['place']}"] if last else []


def table(report: Report) -> list[str]:
    """Return one line for each kind of finding, however large the fleet."""
    rows = []
    for first, _findings, nodes in by_kind(report):
        more = f" +{len(nodes) - _MOST_NODES}" if len(nodes) > _MOST_NODES else ""
        rows.append(
            (first["severity"], first["id"], (", ".join(nodes[:_MOST_NODES]) or "store") + more, first["title"])
        )
    rows = [("SEVERITY", "ID", "NODES", "FINDING"), *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*rows)]
    return [*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), verdict(report)]


def summary(report: Report) -> dict[str, object]:
    """Return what a workflow needs to decide on its next step."""
    ids = sorted({finding["id"] for finding in report["findings"]})
    end = report["certificates"][0]["not_after"] if report["certificates"] else None
    verdict = {"fleet": report["fleet"], "time": report["time"], "failed": report["failed"], "counts": report["counts"]}
    return {**verdict, "findings": ids, "next_expiry": end, "last_backup": report["last_backup"]}


def metrics(report: Report) -> str:
    found = (
        ({"id": first["id"], "severity": first["severity"], "node": node}, 1)
        for first, _findings, nodes in by_kind(report)
        for node in nodes or [""]
    )
    ends = (
        (
            {"kind": each["kind"], "subject": each["subject"], "fingerprint": each["fingerprint"] or "", "node": node},
            _seconds(each["not_after"]),
        )
        for each in report["certificates"]
        for node in (each["nodes"] if each["kind"] == "node" else [""])
    )
    families: dict[tuple[str, str], Iterable[Sample]] = {
        ("timestamp_seconds", "When the audit ran."): [({}, _seconds(report["time"]))],
        ("findings", "Findings by severity."): [({"severity": name}, n) for name, n in report["counts"].items()],
        ("finding", "1 for each kind of finding on each node."): found,
        ("node_audited", "Whether the audit logged in to a node."): [
            ({"node": node["name"]}, int(node["state"] == "serving")) for node in report["nodes"]
        ],
        ("certificate_expiry_timestamp_seconds", "When a certificate or CA ends."): ends,
        ("last_backup_timestamp_seconds", "When the last backup was made; 0 if there is none."): [
            ({}, _seconds(report["last_backup"]["time"]) if report["last_backup"] else 0)
        ],
    }
    lines = []
    for (suffix, description), samples in families.items():
        name = f"keyfleet_audit_{suffix}"
        lines += [f"# HELP {name} {description}", f"# TYPE {name} gauge"]
        lines += [f"{name}{{{_labels({'fleet': report['fleet'], **labels})}}} {value}" for labels, value in samples]
    return "\n".join(lines) + "\n"


def _labels(labels: dict[str, str]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
    return ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels.items())


def _seconds(time: str) -> int:
    return int(datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp())
