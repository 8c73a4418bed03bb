"""access: who uses which account and what was denied; with a sample, the rules that each client needs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from .._access import texts
from .._access.instances import LABEL
from .._access.report import make_report
from .._model.actions import Action, Call, File, ModuleCall, OnNodes, Say, WriteFiles
from .._model.fleet import Fleet
from .._model.plan import Ending, Plan, Request
from .._model.spec import HostSpec, Kind, Options, UserSpec
from .._resources.login import any_login
from .._resources.store import read_removed
from .._wording import first_lines

WITHOUT_FACTS = "defaults"

_FILE = "proposed-users.yml"


def plan(fleet: Fleet, request: Request) -> Plan:
    if request.phase is None:
        seconds = fleet.spec.inputs.sample_seconds
        title = "Read the connections and denials" + (f", and watch the traffic for {seconds} s" if seconds else "")
        calls = {spec.name: [ReadAccess("server"), ReadAccess("sentinel")] for spec in fleet.specs}
        return Plan([read_removed(fleet), OnNodes.of(title, calls, keep_going=True)], then=["report"])
    report, output = make_report(fleet), fleet.spec.output
    summary, users = texts.summary(report), texts.users_yaml(report.proposals)
    text = "".join(f"{line}\n" for line in users)
    actions: list[Action] = [
        Say("Show the connections", texts.connection_lines(report)),
        Say("Show the recent denials", texts.denial_lines(report)),
        Say("Show what the declared rules would deny", texts.shortfall_lines(report)),
        Say("Show the proposed rules", first_lines(users)),
    ]
    if users and output.vanishes:
        summary.append("The proposed rules are in this job's artifact valkey_result, as proposed_yaml.")
    elif users:
        actions.append(WriteProposals(output, text))
        place = "" if output.host == "localhost" else f" on {output.host}"
        summary.append(f"The proposed rules: {output.audit_path}/{_FILE}{place}")
    failure = None if report.read else " ".join(["No instance could be read.", *summary[1:]])
    return Plan(actions, ending=Ending(summary, {**asdict(report), "proposed_yaml": text}, failure=failure))


@dataclass(frozen=True)
class ReadAccess(Call):
    label = LABEL
    kind: Kind = "server"

    def build(self, spec: HostSpec, fleet: Fleet) -> ModuleCall:
        sample = _sample_options(spec) if self.kind == "server" else {}
        return ModuleCall("access", {**any_login(spec, self.kind), **sample})


def _sample_options(spec: HostSpec) -> Options:
    seconds = spec.inputs.sample_seconds
    declared = {user.name: _rules(user) for user in spec.users}
    return {"sample_seconds": seconds, "declared": declared, "purges": spec.purge} if seconds else {}


def _rules(user: UserSpec) -> str:
    """A user that is declared off or absent may do nothing."""
    rules = user.rules if user.enabled and user.rules else ""
    return rules if isinstance(rules, str) else " ".join(rules)


@dataclass(frozen=True)
class WriteProposals(WriteFiles):
    """Ansible prints lines in quotes, which cannot be pasted."""

    secret = False
    text: str
    title: str = "Write the proposed rules"

    def files(self, fleet: Fleet) -> tuple[str, Mapping[str, File]]:
        return self.output.audit_path, {f"{self.output.audit_path}/{_FILE}": File(self.text, "0640")}
