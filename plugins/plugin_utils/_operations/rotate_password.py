"""rotate_password: one step of replacing a generated password, through an overlap.

Every action may be repeated, and the store moves on only when every node has, so a step can stop anywhere.
Where a user's clients are declared, a step has a part before their delivery and a part after it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...module_utils._errors import KeyfleetError, did_you_mean
from ...module_utils._node.record import OPERATOR
from .._model.actions import Action, Call, File, OnAllNodes, OnNodes, Refuse, WriteFiles
from .._model.fleet import Fleet
from .._model.plan import Plan, Request
from .._model.spec import Kind, Step
from .._resources.connections import Disconnect, Disconnection, ProveLogins, Trial
from .._resources.inspection import inspect
from .._resources.links import Link
from .._resources.node import SetUp
from .._resources.store import RecordPasswordStep, on_store, read_store
from .._resources.users import Users
from .._topology.accounts import LINK_ACCOUNT
from .._validation.coverage import missed_members, require_whole_fleet
from .._validation.fleet import require_readable_store
from .._validation.passwords import losing
from .._validation.witnesses import require_only_sentinels
from .._wording import name_some
from .shared import applications, delivery, trials
from .shared.due_passwords import choose_due
from .shared.links import reconnect, wait_for_links
from .shared.password_status import describe_status, holders, is_revoked
from .shared.steps import LetASecondPass, NobodyMissing, take_step
from .shared.summary import left_alone

_IDLE = "A client that was idle meanwhile could not be seen. If it has not moved, its next login fails."


@dataclass(frozen=True)
class _Served:
    """Those whose applications get new files."""

    users: Sequence[str]


def plan(fleet: Fleet, request: Request) -> Plan:
    step, name = fleet.spec.inputs.step, fleet.spec.inputs.username
    if request.phase is None:
        applications.require_sound(fleet)
        return Plan([read_store(fleet), inspect()], then=["step"])
    require_readable_store(fleet)
    if request.phase != "step":
        return _serve_applications(fleet, request)
    names = _known_names(fleet, name)
    if fleet.spec.inputs.only_due:
        return _take(fleet, request, *choose_due(fleet, names))
    if step == "status":
        return take_step(fleet, request, describe_status(fleet, names))
    if name is None:
        raise KeyfleetError(f"The step {step} needs a user. Add -e valkey_acl_username=NAME.")
    return _take(fleet, request, {name: step}, left_alone(fleet, name))


def _take(fleet: Fleet, request: Request, steps: Mapping[str, Step], notices: Sequence[str]) -> Plan:
    require_only_sentinels(fleet)
    actions, summary, served = [], [], []
    for name, step in steps.items():
        rotation = None if name == OPERATOR else _Rotation(fleet, name)
        own, lines = rotation.plan(step) if rotation else _rotate_operator(fleet, step)
        actions += own
        summary += [f"The step {step} can be taken for '{name}'."] if request.check_mode else lines
        served += [name] if rotation and rotation.delivers(step) else []
    if not served:
        return take_step(fleet, request, [*summary, *notices], actions)
    summary += [*applications.not_restarted(fleet, served), *notices]
    taken = take_step(fleet, request, summary, [*actions, LetASecondPass()], [delivery.START, "after delivery"])
    return replace(taken, memo=_Served(served))


def _serve_applications(fleet: Fleet, request: Request) -> Plan:
    step, names = fleet.spec.inputs.step, request.recall(_Served).users
    if request.phase in delivery.PHASES:
        NobodyMissing().verify(fleet)
        return delivery.plan(fleet, request, delivery.Scope(names, old_password=step == "abort"))
    waiting = {
        each.client.user for each in applications.declared(fleet, names) if each.place in delivery.missed(request)
    }
    actions = [one for name in names if name not in waiting for one in _Rotation(fleet, name).after_delivery(step)]
    advice = (
        f"Both passwords of {name_some(sorted(waiting))} still work. Run the same command when that is fixed, or take "
        "the host out of valkey_clients."
    )
    if problems := delivery.describe_missed(request, advice):
        actions.append(Refuse(problems))
    summary = [*delivery.describe_done(request), *request.ending.summary]
    return Plan(actions, ending=replace(request.ending, summary=summary))


def _known_names(fleet: Fleet, name: str | None) -> list[str]:
    """Return the names that a step is about: the given one, or all."""
    users = (user.name for spec in fleet.specs for user in spec.users if user.present)
    names = list(dict.fromkeys([*users, *fleet.spec.accounts, OPERATOR]))
    if name is not None and name not in names:
        raise KeyfleetError(f"valkey_acl_username: '{name}' is not a user of this fleet.{did_you_mean(name, names)}")
    return names if name is None else [name]


def _on_holders(title: str, fleet: Fleet, name: str, call: Callable[[Kind], Call]) -> Action:
    calls = {node.name: [call(each.kind) for each in holders(node, name) if each.serving] for node in fleet.nodes}
    return OnNodes.of(title, calls)


def _rotate_operator(fleet: Fleet, step: Step) -> tuple[list[Action], list[str]]:
    """Each node makes and keeps its own operator password, and refuses a step out of order."""
    if step != "add":
        require_whole_fleet(fleet)

    def take(each: str) -> list[Action]:
        title = f"Take the step {each} for the operator account"
        change = _on_holders(title, fleet, OPERATOR, lambda kind: SetUp(kind, False, [OPERATOR], True, each))
        if each != "remove":
            return [change, NobodyMissing(missed_members(fleet))]
        title = "Close the operator account's other connections"
        return [change, _on_holders(title, fleet, OPERATOR, lambda kind: Disconnection(kind, [OPERATOR]))]

    steps = ("add", "switch", "remove") if step == "all" else (step,)
    return [action for each in steps for action in take(each)], [
        f"The step {step} is done for {OPERATOR} on every node."
    ]


class _Rotation:
    """The rotation of a password that the store generates."""

    def __init__(self, fleet: Fleet, name: str) -> None:
        _require_generated(fleet, name)
        self.fleet, self.name = fleet, name
        self.stage, self.since = fleet.secrets.rotations[name].stage, fleet.secrets.rotations[name].since
        self.revoked = is_revoked(name, fleet.secrets)
        self.is_account = name in LINK_ACCOUNT.values()
        self.linking = [(node, each) for node, each in fleet.instances() if LINK_ACCOUNT[each.kind] == name]
        self.links_behind = any(each.predicted("link").login_changed for _node, each in self.linking)
        self.barrier = NobodyMissing(missed_members(fleet))
        self.has_clients = bool(applications.declared(fleet, [name]))

    def delivers(self, step: Step) -> bool:
        may_have_moved = self.stage in ("ready", "switched")
        steps = {"add": True, "all": True, "remove": may_have_moved, "abort": may_have_moved and not self.revoked}
        return self.has_clients and steps.get(step, False)

    def after_delivery(self, step: Step) -> list[Action]:
        return [] if step == "add" else self._abort() if step == "abort" else self._remove()

    def plan(self, step: Step) -> tuple[list[Action], list[str]]:
        if step != "add" and (step, self.stage) != ("abort", "added"):
            require_whole_fleet(self.fleet)
        actions, summary = self._plan_step(step)
        if any(self.name in losing(each) for _node, each in self.fleet.instances()):
            # Setting the passwords takes away any that the store does not have, such as one that was added by hand.
            actions = [*trials.try_without(self._trials(["current", "next"], "none")), self.barrier, *actions]
        return actions, summary

    def _plan_step(self, step: Step) -> tuple[list[Action], list[str]]:
        name, stage = self.name, self.stage
        last = [] if self.delivers(step) else self.after_delivery(step)
        if step == "add":
            return self._add(), self._say_ready()
        if step == "abort":
            return last, [f"'{name}' has only its earlier password. Discard any copy of the new one."]
        if step == "all":
            if not (self.is_account or self.revoked or self.has_clients):
                raise KeyfleetError(
                    f"The clients of '{name}' have to move between the steps add and remove. Run those, or declare "
                    "its clients in valkey_clients."
                )
            actions = [*self._add(), *([LetASecondPass(), *self._switch(), *last] if last else [])]
            return actions, [f"'{name}' has a new password, and only that.", *self._say_ready()[1:2]]
        if stage == "added" or (stage is None and step == "switch"):
            raise KeyfleetError(f"'{name}' has no new password that is proved on every node. Run the step add first.")
        if step == "switch":
            moved = "Its links use the new password and have reconnected." if self.is_account else "It has no links."
            return [*self._prove(), *self._switch()], [f"'{name}': {moved} Next is the step remove."]
        if stage is None:
            return [self._set_passwords()], [f"'{name}' has one password; no rotation is open."]
        if self.is_account and (stage != "switched" or self.links_behind):
            raise KeyfleetError(f"Links still log in with the old password of '{name}'. Run the step switch first.")
        return [*self._prove(), *last], [f"The old password of '{name}' is gone from every node.", _IDLE]

    def _add(self) -> list[Action]:
        file = [WritePassword(self.fleet.spec.output, self.name)] if self._output_file else []
        return [*self._record("add"), *self._prove(), *self._record("ready"), *file]

    def _switch(self) -> list[Action]:
        # A repeated switch closes only the links that an interrupted one may have left open.
        done = self.stage == "switched" and not self.links_behind
        return [*self._record("switch"), *self._relink(self.since if done else None)] if self.is_account else []

    def _remove(self) -> list[Action]:
        calls = self._trials(["next"], "older" if self.fleet.spec.inputs.disconnect else "none")
        drains = self.has_clients and not self.fleet.spec.inputs.disconnect
        trial = [*trials.list_older_connections(calls, drains), *trials.try_without(calls)]
        return [*trial, self.barrier, *self._record("remove"), self._set_passwords()]

    def _abort(self) -> list[Action]:
        actions: list[Action] = []
        if self.is_account and self.stage in ("ready", "switched"):
            actions += [*self._record("unswitch"), *self._relink(None), self.barrier]
        elif self.stage in ("ready", "switched") and not self.revoked:
            # Clients may have moved to the new password already.
            calls = self._trials(["current"], "all" if self.fleet.spec.inputs.disconnect else "none")
            actions += [*trials.try_without(calls), self.barrier]
        return [*actions, *self._record("abort"), self._set_passwords()]

    def _record(self, step: str) -> list[Action]:
        change = RecordPasswordStep(self.name, step)
        return [on_store(f"Record the step {step} in the store", self.fleet, change), read_store(self.fleet)]

    def _set_passwords(self) -> Action:
        resource = SetUp if self.is_account else Users
        title, names = f"Set the passwords of '{self.name}'", [self.name]
        return _on_holders(title, self.fleet, self.name, lambda kind: resource(kind, names=names, only_passwords=True))

    def _prove(self) -> list[Action]:
        title = "Test each password by logging in"
        logins = _on_holders(title, self.fleet, self.name, lambda kind: ProveLogins([self.name], kind))
        return [self._set_passwords(), logins, self.barrier]

    def _relink(self, since: str | None) -> list[Action]:
        logins = {node.name: [Link(each.kind, only_passwords=True)] for node, each in self.linking}
        change = OnAllNodes.of("Set the login that each instance uses for its peers", logins)
        return [change, *reconnect(self.fleet, [self.name], since), wait_for_links(self.fleet)]

    def _trials(self, keep: Sequence[Literal["current", "next"]], closed: Disconnect) -> Mapping[str, Sequence[Trial]]:
        return {
            node.name: [
                Trial([self.name], each.kind, keep, closed) for each in holders(node, self.name) if each.serving
            ]
            for node in self.fleet.nodes
        }

    @property
    def _output_file(self) -> str | None:
        output = self.fleet.spec.output
        return _password_file(self.fleet) if output.given and not (output.vanishes or self.is_account) else None

    def _say_ready(self) -> list[str]:
        proved = f"The new password of '{self.name}' works on every node."
        if self.is_account:
            return [f"{proved} Next is the step switch."]
        file = f"It is in {self._output_file}, and" if self._output_file else "The module"
        source = f"{file} keyfleet.valkey.valkey_secret returns it."
        moved = "Its clients in valkey_clients have it, and any others" if self.has_clients else "Clients"
        return [f"{proved} {moved} may move now.", source, "When they have moved, run the step remove."]


def _require_generated(fleet: Fleet, name: str) -> None:
    users = [node.users[name] for node in fleet.nodes if name in node.users]
    if any(user.certificate_only for user in users):
        raise KeyfleetError(f"'{name}' has no password. Renew its certificates with issue_client.")
    if fleet.spec.accounts.get(name) or not all(user.generated for user in users):
        raise KeyfleetError(
            f"The passwords of '{name}' are in inventory. Add the new one to the end of its list and run site; "
            "when its clients have moved, remove the old one and run site again."
        )
    if not all(user.enabled for user in users):
        raise KeyfleetError(f"'{name}' is not enabled, so no login could prove a password. Enable it and run site.")
    if fleet.spec.store.vanishes:
        raise KeyfleetError("The new password would vanish with this AWX job's store. Set valkey_fleet_store_host.")
    if name not in fleet.secrets.rotations:
        raise KeyfleetError(f"The store has no password for '{name}' yet. Run site, or correct valkey_fleet_store.")


def _password_file(fleet: Fleet) -> str:
    return f"{fleet.spec.output.path}/{fleet.spec.output.name}.password"


@dataclass(frozen=True)
class WritePassword(WriteFiles):
    secret = True
    name: str
    title: str = "Write the new password"

    def files(self, fleet: Fleet) -> tuple[str, Mapping[str, File]]:
        return fleet.spec.output.path, {_password_file(fleet): File(fleet.secrets.passwords[self.name], "0600")}
