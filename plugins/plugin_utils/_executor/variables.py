"""What the executor's tasks have registered, read back from Ansible's variables as a ``Fleet``."""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._firewall.observed import Observed
from ...module_utils._pki.certificates import current_time
from .._inventory.reading import Reading, is_awx_job
from .._model.actions import Action
from .._model.adoption import fit
from .._model.fleet import Fleet, Instance, Node
from .._model.parsing import parse
from .._model.plan import Request
from .._model.removal import without_recorded
from .._model.results import Outcome, Results
from .._model.spec import HostSpec, Options
from .awx_wording import Job
from .inventory import ADDRESS_VARIABLES, TaskInventory


@dataclass(frozen=True)
class Progress:
    """How far a run has come. valkey_plan registers it, and each later task reads it."""

    operation: str
    run: str
    """Tells this run's results from those of an earlier run in the same playbook."""
    nonce: str = field(repr=False)
    request: Request
    finished: bool = False
    """Whether the operation has made its last plan."""
    refused: bool = False

    def import_operation(self) -> ModuleType:
        return importlib.import_module(f".._operations.{self.operation}", __package__)


class Variables:
    """A task's variables. Those of other hosts are read only when they are needed, as that is slow."""

    def __init__(self, own: Mapping[str, Any], progress: Progress | None = None) -> None:
        self._own = own
        self.host = str(own["inventory_hostname"])
        self.batch = [str(host) for host in own["ansible_play_batch"]]
        self.progress = progress or parse(Progress, json.loads(own["__valkey_plan"]["progress"]))

    @property
    def is_first_contact(self) -> bool:
        return not any(name in self._own for name in ("__valkey_observed", "__valkey_results"))

    def action(self, text: str) -> Action:
        # Importing the operation makes its own classes of actions and calls known.
        self.progress.import_operation()
        return parse(Action, json.loads(text))

    def reading(self, host: str) -> Reading:
        return parse(Reading, dict(self._of(host)["__valkey_spec"]))

    def fleet(self, hosts: Sequence[str], observed: Results | None = None) -> Fleet:
        """``observed`` stands in for what a single host has registered, while it is being inspected."""
        specs, nodes, uninspected, results, signed = [], [], {}, {}, {}
        versions: set[str] = set()
        for host in hosts:
            variables = self._of(host)
            inspection = observed or self._results(variables, "__valkey_observed")
            states = {} if inspection.failures else inspection.states()
            specs.append(spec := fit(parse(Reading, dict(variables["__valkey_spec"])).spec, states))
            if states:
                found = {kind: Instance(each, states[kind]) for kind, each in spec.inspected.items() if kind in states}
                undeclared = found.pop(spec.undeclared.kind, None) if spec.undeclared else None
                nodes.append(Node(spec, found, undeclared, inspection.first("firewall state", Observed)))
            uninspected.update({host: inspection.failures[0]} if inspection.failures else {})
            versions.update(
                each.result["store_version"] for each in inspection.outcomes if "store_version" in each.result
            )
            results[host] = self._results(variables, "__valkey_results")
            signed[host] = str(variables["valkey_tls_signed"]) if "valkey_tls_signed" in variables else ""
        members = [str(each) for each in self._own["groups"][specs[0].fleet.name]]
        listed = Fleet(
            specs=specs,
            nodes=nodes,
            members=members,
            now=current_time(),
            lost=self._lost(specs[0]),
            uninspected=uninspected,
            inspected_with=versions,
            name_of=functools.cache(functools.partial(self._name_of, tuple(members))),
            stored=self._results(self._own, "__valkey_store"),
            results=results,
            answer=self._results(self._own, "__valkey_answer"),
            clients=self._client_results(),
            inventory=TaskInventory(self._own),
            signed_outside=signed,
            nonce=self.progress.nonce,
        )
        return without_recorded(listed)

    def dropped_out(self) -> list[str]:
        """Return the hosts of the play that have failed, could not be reached, or were left out."""
        active = set(self._own["ansible_play_hosts"])
        return [str(host) for host in self._own["ansible_play_hosts_all"] if host not in active]

    def worded(self, result: Options) -> Options:
        """Return a task's result, with messages that can be followed where this run was started."""
        if not is_awx_job(self._own):
            return result
        template, directory = self._own.get("awx_job_template_name"), self._own.get("inventory_dir")
        return Job(template and str(template), directory and str(directory)).reword_result(result)

    def _name_of(self, members: Sequence[str], address: str) -> str | None:
        for name in ADDRESS_VARIABLES:
            for host in members:
                # The address of a host outside this run may depend on facts that nobody has gathered.
                with contextlib.suppress(AnsibleError):
                    if self._of(host).get(name) == address:
                        return host
        return None

    def _lost(self, spec: HostSpec) -> list[str]:
        return [host for host in self.dropped_out() if host not in spec.fleet.absent]

    def _of(self, host: str) -> Mapping[str, Any]:
        variables: Mapping[str, Any] = self._own if host == self.host else self._own["hostvars"][host]
        return variables

    def _client_results(self) -> dict[str, Results]:
        # While the loop that registers it runs, ansible-core 2.22 has an expression here. Only a later plan needs it.
        registered = self._own.get("__valkey_clients")
        items = registered.get("results", ()) if isinstance(registered, Mapping) else ()
        return {str(each["__valkey_part"]["host"]): self._parse(each) for each in items}

    def _results(self, variables: Mapping[str, Any], name: str) -> Results:
        return self._parse(variables.get(name) or {})

    def _parse(self, registered: Mapping[str, Any]) -> Results:
        if "outcomes" not in registered:
            # The host was unreachable, or the task failed in Ansible itself.
            return Results(task_failure=str(registered["msg"]) if "msg" in registered else None)
        if registered["run"] != self.progress.run:
            return Results()
        return Results([parse(Outcome, each) for each in json.loads(registered["outcomes"])])
