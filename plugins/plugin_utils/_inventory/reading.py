"""Reading one host's variables from Ansible: their spec, their mistakes, or the facts that they need first."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ansible.errors import AnsibleError
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar

from ...module_utils._reading import read_bounded
from .._model.parsing import parse, to_json
from .._model.spec import HostSpec, UserSpec
from .._wording import name_some
from . import values
from .context import Context
from .evaluation import Evaluator, Variable
from .host import VariablesError, build_host
from .variables import PLAYBOOK_VARIABLES, ROLE_VARIABLES, find_misspelt

WithoutFacts = Literal["refuse", "omit", "defaults"]
"""What to do about a host that gave no facts. With ``omit``, the values that need them count as not set.

``defaults`` does the same, and then gives that host the roles' defaults if its variables are not valid.
"""

# These say what a run acts on, so a default never stands in for them.
_ESSENTIAL = {
    *PLAYBOOK_VARIABLES,
    *(name for name in ROLE_VARIABLES if name.startswith("valkey_fleet_")),
    "valkey_server_instance",
}


@dataclass(frozen=True)
class Reading:
    """The spec is kept as JSON text, since Ansible walks and wraps each value of a container at every use."""

    name: str
    errors: Sequence[str] = ()
    warnings: Sequence[str] = ()
    absent: Sequence[str] = ()
    facts_of: Sequence[str] | None = None
    """The hosts whose facts must be gathered before the variables can be read."""
    unreached: bool = False
    """Whether this host gave no facts, so that the run may go on without it."""
    spec_json: str = field(default="", repr=False)
    users_json: str = field(default="", repr=False)
    """Apart from the rest: there may be thousands of users, and the hosts of a group share them."""

    @classmethod
    def of(cls, spec: HostSpec) -> Reading:
        rest, users = to_json(replace(spec, users=())), to_json(spec.users)
        return cls(spec.name, absent=spec.fleet.absent, spec_json=rest, users_json=users)

    @functools.cached_property
    def spec(self) -> HostSpec:
        return replace(parse(HostSpec, json.loads(self.spec_json)), users=_parse_users(self.users_json))


@functools.lru_cache(maxsize=4)
def _parse_users(text: str) -> tuple[UserSpec, ...]:
    return tuple(parse(UserSpec, each) for each in json.loads(text))


class Reader:
    def __init__(self, templar: Templar, loader: DataLoader, variables: Mapping[str, Any]) -> None:
        self._loader, self._variables = loader, variables
        self._name = str(variables["inventory_hostname"])
        self._evaluator = Evaluator(templar, variables, self._read_source)

    def read(self, without_facts: WithoutFacts | None) -> Reading:
        """``without_facts`` is None until facts have been gathered."""
        found = {each.name: each for each in self._evaluator.evaluate_all()}
        fleet = str(found["valkey_fleet_name"].value)
        lacking = {each.name: hosts for each in found.values() if (hosts := self._lacking_facts(each, fleet))}
        errors = find_misspelt(self._variables)
        for each in found.values():
            errors += dict.fromkeys(each.errors + ([] if each.name in lacking else each.fixable))
        if errors:
            return Reading(self._name, errors)
        if lacking and without_facts is None:
            return self._ask_for_facts(found["valkey_fleet_absent"], lacking)
        if broken := {each: hosts for each, hosts in lacking.items() if found[each].fixable}:
            return self._read_without_facts(found, broken, without_facts)
        return self._build(list(found.values()))

    def _read_without_facts(
        self, found: Mapping[str, Variable], broken: Mapping[str, Sequence[str]], choice: WithoutFacts | None
    ) -> Reading:
        causes = [f"{each} needs facts of {name_some(hosts)}, which gave none." for each, hosts in broken.items()]
        advice = "Check the connection, or give the value a default for hosts that are absent or unreachable."
        unreached = any(self._name in hosts for hosts in broken.values())
        if choice != "refuse" and _ESSENTIAL.isdisjoint(broken):
            reading = self._build(list(found.values()))
            if reading.errors and unreached and choice == "defaults":
                for variable in found.keys() - _ESSENTIAL:
                    self._evaluator.reset(variable)
                reading = self._build(self._evaluator.evaluate_all())
            if not reading.errors:
                warnings = [f"{cause} This run treats that value as not set." for cause in causes]
                return replace(reading, warnings=warnings, unreached=unreached)
        return Reading(self._name, [f"{cause} {advice}" for cause in causes], unreached=unreached)

    def _build(self, found: Sequence[Variable]) -> Reading:
        context = Context(
            name=self._name,
            inventory_dir=str(self._variables.get("inventory_dir") or Path.cwd()),
            groups=self._variables["groups"],
            unset=[each.name for each in found if each.unset],
            in_awx=is_awx_job(self._variables),
            sliced=is_slice(self._variables),
            read=self.read_file,
        )
        try:
            return Reading.of(build_host({each.name: each.value for each in found}, context))
        except VariablesError as error:
            return Reading(self._name, error.messages)

    def _lacking_facts(self, variable: Variable, fleet: str) -> list[str]:
        own, variables = self._name, self._variables
        return [
            host
            for host in variable.use.hosts(own, fleet, variables["groups"])
            if not variable.use.is_met_by(variables if host == own else variables["hostvars"][host])
        ]

    def _ask_for_facts(self, variable: Variable, lacking: Mapping[str, Sequence[str]]) -> Reading:
        """The absent hosts must be known first, since they are never contacted."""
        try:
            absent = values.words(variable.value)
        except ValueError as error:
            return Reading(self._name, [f"{variable.name} is not valid. Give it {error}."])
        if variable.fixable:
            return Reading(self._name, [f"{variable.name} is read before facts are gathered. Set it without them."])
        hosts = {host for each in lacking.values() for host in each if self._name not in absent}
        return Reading(self._name, absent=absent, facts_of=sorted(hosts))

    def _read_source(self, path: str) -> str:
        try:
            # Unlike get_real_file, this writes no decrypted copy. Its public name came with ansible-core 2.19.
            return str(self._loader._get_file_contents(path)[0], "utf-8", "replace") if Path(path).is_file() else ""
        except (AnsibleError, OSError):
            return ""

    def read_file(self, path: str) -> bytes | None:
        """Return a file of the controller, decrypted if it is vaulted; None if it cannot be read."""
        try:
            # Ansible would read a vaulted file whole, whatever its size.
            read_bounded(Path(path).expanduser())
            real = self._loader.get_real_file(str(Path(path).expanduser()))
        except (AnsibleError, OSError, RuntimeError, ValueError):
            return None
        try:
            return read_bounded(Path(real))
        finally:
            self._loader.cleanup_tmp_file(real)


def is_witness(hostvars: Mapping[str, object]) -> bool:
    """For a host outside the play. If it cannot be told, health checks expect a data server there: the safe side."""
    try:
        return values.boolean(hostvars.get("valkey_topology_sentinel_only", False))
    except (AnsibleError, ValueError):
        return False


def is_awx_job(variables: Mapping[str, object]) -> bool:
    return "AWX_PRIVATE_DATA_DIR" in os.environ or "awx_job_id" in variables


def is_slice(variables: Mapping[str, Any]) -> bool:
    """No variable says so. AWX runs the slices as a workflow that has the job template's name."""
    workflow = variables.get("awx_workflow_job_name")
    return workflow is not None and workflow == variables.get("awx_job_template_name")
