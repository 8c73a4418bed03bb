"""Giving applications their files, as phases that any operation can put among its own. Pure.

Each round calls the hosts that are not done: one may first need a library, and then a certificate. An application that
cannot be served drops out, and is kept in the run's ending for the operation to report or to stop at.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ....module_utils._errors import KeyfleetError
from ..._model.actions import Action, Call, OnClients, OnHost, Say
from ..._model.fleet import Fleet
from ..._model.plan import Change, Ending, Miss, Plan, Request
from ..._resources.certificates import uses_sign_tasks
from ..._resources.client_certificates import SignClient
from ..._resources.delivery import (
    Application,
    Deliver,
    Delivered,
    InstallCryptography,
    RestartApplication,
    RunClientTasks,
)
from ..._topology.endpoints import find_endpoints
from ..._wording import by_host, by_message, name_some
from . import applications
from .certificates import sign_clients

START = "deliver"
PHASES = (START, "deliver, second round", "deliver, third round", "deliver, last round")

_LIMITED = "It was left out by --limit. Add its host there, beside the whole fleet."


@dataclass(frozen=True)
class Scope:
    users: Collection[str] | None = None
    old_password: bool = False
    old_ca: bool = False


def plan(fleet: Fleet, request: Request, scope: Scope) -> Plan:
    work = _Round(fleet, request, scope)
    if request.phase == START:
        work.start()
    else:
        work.go_on(is_last=request.phase == PHASES[-1])
    published = {**request.ending.published, "clients_missed": {place: why.text for place, why in work.missed.items()}}
    summary = [*request.ending.summary, *by_message(work.notices)]
    ending = replace(request.ending, summary=summary, published=published, missed=work.missed)
    again = [PHASES[PHASES.index(request.phase) + 1]] if work.calls else []
    actions = [*work.before, OnClients("Deliver the applications' files", work.calls)]
    if request.check_mode:
        shown = Say("Show the plan for the applications", by_host((each.host, each.text) for each in work.changes))
        return Plan(
            [*actions, shown], [*again, *request.later], replace(ending, changed=bool(work.changes) or ending.changed)
        )
    return Plan([*actions, *work.restarts], [*again, *request.later], ending, work.changes)


def missed(request: Request) -> Mapping[str, str]:
    """Return why each application that the last delivery has missed did not get its files, by its place."""
    return {place: why.text for place, why in request.ending.missed.items()}


def describe_missed(request: Request, advice: str) -> str | None:
    return "\n".join([*by_message(problems.items()), advice]) if (problems := missed(request)) else None


def conclude(request: Request, summary: Sequence[str], tolerant: bool = False) -> Ending:
    """Return the run's ending. A ``tolerant`` run does not fail for a host that is down. None does for --limit."""
    excused = ("left out", "unreachable") if tolerant else ("left out",)
    faults = by_message((place, why.text) for place, why in request.ending.missed.items() if why.cause not in excused)
    lines = [f"WARNING, not delivered: {line}" for line in by_message(missed(request).items())]
    return replace(request.ending, summary=[*summary, *lines], failure="\n".join(faults) or None)


def describe_done(request: Request) -> list[str]:
    done = by_host((each.host, each.text) for each in dict.fromkeys(request.done))
    return ["Done for the applications:", *done] if done else []


@dataclass
class _Round:
    fleet: Fleet
    request: Request
    scope: Scope
    before: list[Action] = field(default_factory=list)
    calls: dict[str, list[Call]] = field(default_factory=dict)
    restarts: list[Action] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    notices: list[tuple[str, str]] = field(default_factory=list)
    missed: dict[str, Miss] = field(default_factory=dict)

    def start(self) -> None:
        fleet, everyone = self.fleet, applications.declared(self.fleet, self.scope.users)
        allowed = {each.place for each in applications.declared(fleet, self.scope.users, within_limit=True)}
        predicts_site = self.request.check_mode and len(self.request.roles) > 1
        unknown = None
        try:
            find_endpoints(fleet)
        except KeyfleetError as error:
            unknown = Miss(f"It was left out. {error}", "left out")
        for each in everyone:
            call = self._call(each, may_install=True)
            if each.place not in allowed:
                self.missed[each.place] = Miss(_LIMITED, "left out")
            elif predicts_site and applications.needs_site(each, call.holder, fleet):
                self.changes.append(Change(each.host, f"deliver the files in {each.client.path}"))
            elif unknown:
                self.missed[each.place] = unknown
            elif problem := applications.obstacle(each, call.holder, fleet):
                self.missed[each.place] = Miss(problem)
            else:
                self.calls.setdefault(each.host, []).append(call)

    def go_on(self, is_last: bool) -> None:
        self.missed.update(self.request.ending.missed)
        requests: list[tuple[Application, str]] = []
        for each in applications.declared(self.fleet, self.scope.users):
            if not (result := self._result(each)):
                continue
            self.changes += [Change(each.host, step) for step in _describe(each, result)]
            if self.request.check_mode:
                continue
            if is_last and (result.install_for or result.csr):
                self.missed[each.place] = Miss("Its certificate could not be installed. The task for that says why.")
            elif result.install_for:
                self.calls.setdefault(each.host, [InstallCryptography(result.install_for)]).append(self._call(each))
            elif result.csr:
                requests.append((each, result.csr))
            else:
                self._finish(each, result)
        self._sign(requests)

    def _call(self, application: Application, signed: bool = False, may_install: bool = False) -> Deliver:
        holder = application.holder(self.fleet, self.scope.old_ca)
        return Deliver(application.client, holder, self.scope.old_password, signed, may_install)

    def _result(self, application: Application) -> Delivered | None:
        """Return None for one that the last round has not called, or that has failed in it."""
        results, path = self.fleet.clients.get(application.host), application.client.path
        if results is None or application.place in self.missed:
            return None
        others = {each.path for each in self.fleet.spec.clients} - {path}
        if failure := next(
            (each.failure for each in results.outcomes if each.failure and each.label not in others), None
        ):
            self.missed[application.place] = Miss(" ".join(failure.split()))
        elif results.task_failure:
            cause = " ".join(results.task_failure.split())[:300].rstrip(".")
            text = f"The host cannot be reached ({cause}). Run clients when it is back."
            self.missed[application.place] = Miss(text, "unreachable")
        return None if application.place in self.missed else results.first(path, Delivered)

    def _sign(self, requests: Sequence[tuple[Application, str]]) -> None:
        signing = [SignClient(self._call(each).holder, csr) for each, csr in requests]
        one_by_one = bool(signing) and uses_sign_tasks(self.fleet.spec, signing[0].holder.signer(self.fleet))
        if signing and not one_by_one:
            self.before.append(sign_clients(self.fleet, signing, keep_going=True))
        for (each, _csr), call in zip(requests, signing):
            if one_by_one:
                install = OnClients("Install the certificate", {each.host: [self._call(each, signed=True)]})
                self.before += [sign_clients(self.fleet, [call]), install]
            self.calls.setdefault(each.host, []).append(self._call(each, signed=not one_by_one))

    def _finish(self, application: Application, result: Delivered) -> None:
        host, client = application.host, application.client
        if result.silent:
            self.notices.append((host, f"WARNING: The test login got no answer from {name_some(result.silent)}."))
        if result.restart and client.tasks:
            self.restarts.append(RunClientTasks(f"Run the tasks for {application.place}", host, client))
        if result.restart:
            self.restarts.append(OnHost(f"Restart the application on {host}", host, True, [RestartApplication(client)]))


def _describe(application: Application, result: Delivered) -> list[str]:
    client = application.client
    if result.install_for:
        return [f"install the library cryptography, and deliver the files in {client.path}"]
    steps = [f"issue a certificate for {client.path}: {result.reason}"] if result.reason else []
    if result.csr:
        return steps
    steps += [f"write in {client.path}: {', '.join(result.files)}"] if result.files else []
    steps += [f"run {client.tasks}"] if result.restart and client.tasks else []
    return [*steps, *([f"restart {name_some(client.services)}"] if result.restart and client.services else [])]
