"""A report as one page that loads nothing and runs nothing. Every value is escaped."""

from __future__ import annotations

import base64
import functools
import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from .document import CertificateRow, Report
from .texts import by_kind, count
from .trust import MOST_AUTHORITIES

_TEMPLATES = Path(__file__).with_name("templates")
_TICKS = {0: "today", 7: "1 week", 30: "30 days", 90: "90 days", 365: "1 year", 3652: "10 years"}
_TODAY, _SPAN = 6, 88
"""Where the timeline's axis starts and how long it is, in per cent."""


def page(report: Report) -> str:
    style = (_TEMPLATES / "page.css").read_text(encoding="utf-8")
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for finding in report["findings"]:
        for node in finding["nodes"]:
            tallies[node][finding["severity"]] += 1
    return _template().render(
        report=report,
        style=Markup(style),
        style_hash=Markup(base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()),
        kinds=list(by_kind(report)),
        timeline=_timeline(report),
        ticks=_TICKS,
        users=list(_users(report)),
        tallies=tallies,
        groups={node: group["group"] for group in report["trust"] for node in group["nodes"]},
        most_authorities=MOST_AUTHORITIES,
    )


@functools.cache
def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(counted=count, position=_position)
    return environment.from_string((_TEMPLATES / "page.html.j2").read_text(encoding="utf-8"))


def _position(days: int) -> str:
    """The axis is logarithmic, so that next week and a CA's ten years can both be read."""
    share = math.log1p(min(max(days, 0), max(_TICKS)) / 5) / math.log1p(max(_TICKS) / 5)
    return f"{_TODAY / 3 if days < 0 else _TODAY + _SPAN * share:.1f}%"


def _timeline(report: Report) -> list[CertificateRow]:
    """Node certificates that end on one day share a row."""
    rows: dict[object, CertificateRow] = {}
    for each in report["certificates"]:
        key = (
            (each["not_after"][:10], each["status"])
            if each["kind"] == "node"
            else each["fingerprint"] or each["subject"]
        )
        rows.setdefault(key, {**each, "nodes": []})["nodes"] += each["nodes"]
    return [{**row, "nodes": sorted(set(row["nodes"]))} for row in rows.values()]


def _users(report: Report) -> Iterator[dict[str, object]]:
    """Yield each user with its definitions, and the running nodes that lack it."""
    variants = defaultdict(list)
    for row in report["users"]:
        variants[row["kind"], row["name"]].append(row)
    for (kind, name), rows in variants.items():
        nodes = [node["name"] for node in report["nodes"] if node["kind"] == kind and node["state"] == "serving"]
        having = {node for row in rows for node in row["nodes"]}
        yield {
            "name": name,
            "kind": kind,
            "rows": rows,
            "lacking": [node for node in nodes if node not in having],
            "everywhere": len(rows) == 1 and len(having) == len(nodes) > 1,
            "sets": len({row["password_set"] for row in rows if row["password_count"]}),
        }
