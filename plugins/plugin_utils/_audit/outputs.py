"""All that the audit's tasks write, print and publish, from one judgement."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from ...module_utils._pki.certificates import current_time
from .._fleet.node import Data
from . import texts
from .page import page
from .report import gather, judge


def audit(declarations: Sequence[Data], **seen: Any) -> dict[str, Any]:
    """Return the ``files`` by path, the ``table`` to print and the ``summary`` to publish."""
    fleet = gather(declarations, now=current_time(), **seen)
    report = judge(fleet)
    output = fleet.declared["output"]
    directory = output["audit_path"]
    files = {f"{directory}/audit.json": json.dumps(report, indent=2) + "\n", f"{directory}/audit.html": page(report)}
    if path := fleet.declared["inputs"]["metrics_file"]:
        files[path] = texts.metrics(report)
    place = "" if output["host"] == "localhost" else f" on {output['host']}"
    return {
        "files": files,
        "table": [*texts.table(report), f"The report: {directory}/audit.html{place}"],
        "summary": {**texts.summary(report), "playbook": "audit", "summary": texts.table(report)},
    }
