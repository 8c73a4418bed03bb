"""audit: read every instance, managed or not, and report. Whatever fails on the way is a finding."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from .._audit import texts
from .._audit.observed import AuditState
from .._audit.page import page
from .._audit.report import LABEL, make_report
from .._audit.users import DIGEST_KEY
from .._model.actions import Call, File, ModuleCall, OnNodes, Say, WriteFiles
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._model.spec import HostSpec, Kind
from .._resources.firewall import with_firewall
from .._resources.inspection import inspect
from .._resources.login import any_login
from .._resources.revocation import TryRevokedCertificates
from .._resources.store import read_store
from .._validation.store import NO_STORE_IN_JOB

WITHOUT_FACTS = "defaults"

_IN_ARTIFACT = (
    "The findings' ids are in this job's artifact valkey_result. To keep the full report, set valkey_output_host and "
    "valkey_output_dir."
)


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        both = [AuditInstance("server"), AuditInstance("sentinel")]
        calls = {spec.name: [*both, *map(TryRevokedCertificates, spec.instances)] for spec in fleet.specs}
        read = OnNodes.of("Read the data server and any Sentinel", calls, keep_going=True)
        return Plan([read_store(fleet), read], then=["compare"])
    if request.phase == "compare":
        seen = {
            each.name: fleet.results_of(each.name).by_kind(LABEL, AuditState).get(each.main.kind)
            for each in fleet.specs
        }
        managed = [host for host, main in seen.items() if main and main.managed and not fleet.store_failure]
        title = "Compare the nodes that the collection has set up with the inventory"
        comparison = replace(with_firewall(inspect(), fleet), title=title, hosts=managed, keep_going=True)
        return Plan([comparison] if managed else [], ["report"])
    report, output = make_report(fleet), fleet.spec.output
    table, place = texts.table(report), "" if output.host == "localhost" else f" on {output.host}"
    summary = [table[-1], _IN_ARTIFACT if output.vanishes else f"The report: {output.audit_path}/audit.html{place}"]
    summary += texts.backup_age(report)
    if fleet.spec.store.vanishes and any(each["id"] == "store-missing" for each in report["findings"]):
        summary.append(NO_STORE_IN_JOB)
    ending = Ending(
        summary, {**texts.summary(report), "summary": table}, failure=" ".join(summary) if report["failed"] else None
    )
    return Plan([Say("Show the findings", table[:-1]), WriteReports(output, fleet.now.isoformat())], ending=ending)


@dataclass(frozen=True)
class AuditInstance(Call):
    label = LABEL
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        instance = spec.instances.get(self.kind)
        own = {"node_dir": instance.node_dir, "tls_dir": spec.tls.dir} if instance else {}
        options = {**any_login(spec, self.kind), **own, "digest_key": fleet.token(DIGEST_KEY)}
        return ModuleCall("valkey_audit_info", options)


@dataclass(frozen=True)
class WriteReports(WriteFiles):
    """The report is made again here, as it is too large to be sent to every host with the plan."""

    secret = False
    time: str
    title: str = "Write the reports"

    def files(self, fleet: Fleet) -> tuple[str, Mapping[str, File]]:
        report, directory = (
            make_report(replace(fleet, now=datetime.fromisoformat(self.time))),
            fleet.spec.output.audit_path,
        )
        files = {
            f"{directory}/audit.json": File(json.dumps(report, indent=2) + "\n", "0640"),
            f"{directory}/audit.html": File(page(report), "0640"),
        }
        if path := fleet.spec.inputs.metrics_file:
            files[path] = File(texts.metrics(report), "0644")
        return directory, files
