"""One step of rotate_password: refused, or spelt out as the actions that the role takes in order. Pure.

Every action may be repeated, and the store moves on only behind a barrier, so a step can stop anywhere.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._errors import KeyfleetError, did_you_mean
from ...module_utils._node.record import OPERATOR
from .coverage import missed_members, require_whole_fleet
from .node import Data, Node
from .passwords import LINK_ACCOUNT
from .rotation_status import describe_status, holders
from .topology import health_gates

Actions = list[dict[str, Any]]

_IDLE = "A client that was idle meanwhile could not be seen. If it has not moved, its next login fails."


@dataclass(frozen=True)
class _Rotation:
    name: str
    stage: str | None
    since: str | None
    link_kind: str | None
    """The kind of instance that logs in with it, for a system account."""
    links_behind: bool
    revoked: bool
    declared: Data

    @property
    def apply(self) -> dict[str, Any]:
        return {"do": "account" if self.link_kind else "user"}


def judge_rotation(nodes: Sequence[Node], members: Sequence[str], stages: Data, check_mode: bool) -> dict[str, Any]:
    """``stages`` has the ``stage``, ``since`` and whether it is ``revoked`` for each name in the store."""
    declared = nodes[0].declared
    step, name = declared["inputs"]["step"], declared["inputs"]["username"]
    missed = missed_members(nodes, members)
    try:
        if step == "status":
            return {
                "errors": [],
                "actions": [],
                "summary": describe_status(nodes, members, stages, _known(name, nodes)),
            }
        if name is None:
            raise KeyfleetError(f"The step {step} needs a user. Add -e valkey_acl_username=NAME.")
        rotation = None if name == OPERATOR else _read(nodes, name, stages)
        if step != "add" and (rotation is None or rotation.stage != "added" or step != "abort"):
            require_whole_fleet(step, missed)
        actions, summary = _plan(rotation, step) if rotation else _plan_operator(step)
    except KeyfleetError as error:
        return {"errors": [str(error)]}
    return {
        "errors": [],
        "name": name,
        "actions": actions,
        "kinds": {node.name: [kind for kind in holders(node, name) if node.instances[kind].serving] for node in nodes},
        "missed": missed,
        "link_kind": rotation.link_kind if rotation else None,
        "gates": health_gates(nodes, missing=len(members) - len(nodes)),
        "summary": [f"The step {step} can be taken for '{name}'."] if check_mode else summary,
    }


def _known(name: str | None, nodes: Sequence[Node]) -> list[str]:
    """Return the names that a step is about: the given one, or all."""
    names = [user["name"] for node in nodes for user in node.declared["users"] if "state" not in user["options"]]
    names = list(dict.fromkeys([*names, *nodes[0].declared["accounts"], OPERATOR]))
    if name is not None and name not in names:
        raise KeyfleetError(f"valkey_acl_username: '{name}' is not a user of this fleet.{did_you_mean(name, names)}")
    return names if name is None else [name]


def _read(nodes: Sequence[Node], name: str, stages: Data) -> _Rotation:
    _known(name, nodes)
    declared = nodes[0].declared
    users = [node.users[name] for node in nodes if name in node.users]
    if any(user["options"]["certificate_only"] for user in users):
        raise KeyfleetError(f"'{name}' has no password. Renew its certificates with issue_client.")
    if declared["accounts"].get(name) or not all(user["generated"] for user in users):
        raise KeyfleetError(
            f"The passwords of '{name}' are in inventory. Add the new one to the end of its list and run site; "
            "when its clients have moved, remove the old one and run site again."
        )
    if not all(user["options"]["enabled"] for user in users):
        raise KeyfleetError(f"'{name}' is not enabled, so no login could prove a password. Enable it and run site.")
    if name not in stages:
        raise KeyfleetError(f"The store has no password for '{name}' yet. Run site, or correct valkey_fleet_store.")
    if declared["store"]["vanishes"]:
        raise KeyfleetError("The new password would vanish with this AWX job's store. Set valkey_fleet_store_host.")
    kind = next((kind for kind, account in LINK_ACCOUNT.items() if account == name), None)
    links = [node.instances[kind] for node in nodes if kind in node.instances and kind]
    behind = any(each.rehearsal("link").get("login_changed") for each in links)
    entry = stages[name]
    return _Rotation(name, entry["stage"], entry["since"], kind, behind, entry["revoked"], declared)


def _plan(rotation: _Rotation, step: str) -> tuple[Actions, list[str]]:
    name, stage = rotation.name, rotation.stage
    if step == "add":
        return _add(rotation), _say_ready(rotation)
    if step == "abort":
        return _abort(rotation), [f"'{name}' has only its earlier password. Discard any copy of the new one."]
    if step == "all":
        if not (rotation.link_kind or rotation.revoked):
            raise KeyfleetError(f"The clients of '{name}' have to move between the steps add and remove. Run those.")
        actions = [*_add(rotation), *_switch(rotation), *_remove(rotation)]
        return actions, [f"'{name}' has a new password, and only that.", *_say_ready(rotation)[1:2]]
    if stage == "added" or (stage is None and step == "switch"):
        raise KeyfleetError(f"'{name}' has no new password that is proved on every node. Run the step add first.")
    if step == "switch":
        moved = "Its links use the new password and have reconnected." if rotation.link_kind else "It has no links."
        return [*_proof(rotation), *_switch(rotation)], [f"'{name}': {moved} Next is the step remove."]
    if stage is None:
        return [rotation.apply], [f"'{name}' has one password; no rotation is open."]
    if rotation.link_kind and (stage != "switched" or rotation.links_behind):
        raise KeyfleetError(f"Links still log in with the old password of '{name}'. Run the step switch first.")
    return [*_proof(rotation), *_remove(rotation)], [f"The old password of '{name}' is gone from every node.", _IDLE]


def _proof(rotation: _Rotation) -> Actions:
    return [rotation.apply, {"do": "prove"}, {"do": "barrier"}]


def _add(rotation: _Rotation) -> Actions:
    file = [{"do": "hand_over", "path": path}] if (path := _output_file(rotation)) else []
    return [{"do": "record", "step": "add"}, *_proof(rotation), {"do": "record", "step": "ready"}, *file]


def _switch(rotation: _Rotation) -> Actions:
    if not rotation.link_kind:
        return []
    # A repeated switch closes only the links that an interrupted one may have left open.
    done = rotation.stage == "switched" and not rotation.links_behind
    return [{"do": "record", "step": "switch"}, {"do": "relink", "since": rotation.since if done else None}]


def _remove(rotation: _Rotation) -> Actions:
    closing = "older" if rotation.declared["inputs"]["disconnect"] else "none"
    trial = {"do": "trial", "keep": "next", "disconnect": closing}
    return [trial, {"do": "barrier"}, {"do": "record", "step": "remove"}, rotation.apply]


def _abort(rotation: _Rotation) -> Actions:
    actions: Actions = []
    if rotation.link_kind and rotation.stage in ("ready", "switched"):
        actions += [{"do": "record", "step": "unswitch"}, {"do": "relink", "since": None}, {"do": "barrier"}]
    elif rotation.stage in ("ready", "switched") and not rotation.revoked:
        # Clients may have moved to the new password already.
        closing = "all" if rotation.declared["inputs"]["disconnect"] else "none"
        actions += [{"do": "trial", "keep": "current", "disconnect": closing}, {"do": "barrier"}]
    return [*actions, {"do": "record", "step": "abort"}, rotation.apply]


def _output_file(rotation: _Rotation) -> str | None:
    output = rotation.declared["output"]
    return f"{output['path']}/{output['name']}.password" if output["given"] and not rotation.link_kind else None


def _say_ready(rotation: _Rotation) -> list[str]:
    proved = f"The new password of '{rotation.name}' works on every node."
    if rotation.link_kind:
        return [f"{proved} Next is the step switch."]
    file = f"It is in {path}, and" if (path := _output_file(rotation)) else "The module"
    source = f"{file} keyfleet.valkey.valkey_secret returns it."
    return [f"{proved} Clients may move now.", source, "When they have moved, run the step remove."]


def _plan_operator(step: str) -> tuple[Actions, list[str]]:
    """Each node makes and keeps its own operator password, and refuses a step out of order."""
    actions: Actions = []
    for each in ("add", "switch", "remove") if step == "all" else (step,):
        actions += [{"do": "account", "step": each}, {"do": "disconnect" if each == "remove" else "barrier"}]
    return actions, [f"The step {step} is done for {OPERATOR} on every node."]
