"""The call ``slots``: one step of changing a cluster's shape, on one node. Check mode only weighs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._cluster.nodes import label
from .._cluster.observe import observe
from .._cluster.peers import Peer
from .._cluster.slots import expand, parse_range
from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import BusyError, KeyfleetError, LoginError, ReplyError, UnreachableError
from .._waiting import MORE_TIME, StillWaitingError, wait_for
from . import account, atomic, migrate, roles
from .source import RUN_AGAIN, Source, count_keys, databases, weigh

Params = Mapping[str, Any]
Result = dict[str, Any]


def run(params: Params, check_mode: bool) -> Result:
    if check_mode and params["step"] != "weigh":
        return {"changed": True}
    with Client(Login.from_params(params)) as client:
        return _STEPS[params["step"]](client, params)


def _slots(ranges: list[str]) -> list[int]:
    return sorted(expand(map(parse_range, ranges)))


def _weigh(client: Client, params: Params) -> Result:
    sizes = {target: weigh(client, _slots(ranges)) for target, ranges in params["slots_by_node"].items()}
    return {"changed": False, "sizes": sizes}


def _create_account(client: Client, params: Params) -> Result:
    account.create(client.login, params["account"], params["password_hash"])
    return {"changed": True}


def _delete_accounts(client: Client, params: Params) -> Result:
    return {"changed": account.delete(client)}


def _close(client: Client, params: Params) -> Result:
    """Take the marks off open slots. Keys in a slot that the node does not own would be out of reach then."""
    slots = _slots(params["slots"])
    foreign = sorted(set(slots) - expand(observe(client)["slots"]))
    for _number in databases(client):
        if held := [slot for slot, count in zip(foreign, count_keys(client, foreign)) if count]:
            raise KeyfleetError(
                f"{client.login.address} holds keys of slot {held[0]}, which it does not own and which is not on its "
                "way here. List them with CLUSTER GETKEYSINSLOT. Save what you need, delete each with ASKING and then "
                "DEL on one connection, and run again."
            )
    client.call_many(("CLUSTER", "SETSLOT", slot, "STABLE") for slot in slots)
    return {"changed": True}


def _move(client: Client, params: Params) -> Result:
    target = params["target"]
    source = Source(client, _slots(params["slots"]), target["id"], target["name"], params["timeout"])
    changed = bool(source.left())
    try:
        if params["account"]:
            login = {"user": params["account"], "password": params["password"]}
            with migrate.connect(
                client, target["host"], target["port"], **login, validate_certs=target["named"]
            ) as peer:
                migrate.Migration(source, peer).move()
        else:
            (atomic.resume if params.get("resume") else atomic.move)(source)
    except StillWaitingError as waiting:
        waiting.resume = {"step": "move"}
        raise
    except (LoginError, ReplyError, UnreachableError) as error:
        # What follows their first sentence is advice about a module's options.
        cause = str(error).partition(". ")[0].rstrip(".")
        raise KeyfleetError(
            f"The move of slots to {source.target_name} has stopped. {cause}. Check that both primaries run and reach "
            f"each other, and that no other run is moving slots. {RUN_AGAIN}",
            changed=changed,
        ) from None
    except KeyfleetError as error:
        error.result["changed"] = changed
        raise
    return {"changed": changed}


def _wait_for_owners(client: Client, params: Params) -> Result:
    """Wait until this node knows that the nodes have given those slots up."""
    given = {node_id: set(_slots(ranges)) for node_id, ranges in params["slots_by_node"].items()}

    def behind() -> str | None:
        try:
            nodes = observe(client)["nodes"]
        except BusyError:
            return "it is loading data, or busy"
        former = (node for node in nodes if not given.get(node["id"], set()).isdisjoint(expand(node["slots"])))
        return next((f"it still has some with {label(node)}" for node in former), None)

    return _wait(client, params, behind, "news of the slots that have moved")


def _wait_until_lost(client: Client, params: Params) -> Result:
    """Wait until this node has noticed that the nodes no longer answer under those ids."""

    def unaware() -> str | None:
        nodes = (node for node in observe(client)["nodes"] if node["id"] in params["ids"])
        return next(
            (f"it still has the address of {label(node)}" for node in nodes if "noaddr" not in node["flags"]), None
        )

    return _wait(client, params, unaware, "news of the nodes that were reset")


def _wait(client: Client, params: Params, obstacle: Callable[[], str | None], expected: str) -> Result:
    where, seconds = client.login.address, params["timeout"]
    wait_for(obstacle, where=where, expected=expected, seconds=seconds, advice=MORE_TIME, log=list, resumable=True)
    return {"changed": False}


def _follow(client: Client, params: Params) -> Result:
    address = {key: params["target"][key] for key in ("host", "port")}
    return {"changed": roles.follow(client, Peer.from_option("valkey_server_address", address), params["timeout"])}


def _reset(client: Client, params: Params) -> Result:
    roles.reset(client)
    return {"changed": True}


_STEPS: Mapping[str, Callable[[Client, Params], Result]] = {
    "weigh": _weigh,
    "create_account": _create_account,
    "delete_accounts": _delete_accounts,
    "close": _close,
    "move": _move,
    "wait_for_owners": _wait_for_owners,
    "wait_until_lost": _wait_until_lost,
    "follow": _follow,
    "reset": _reset,
}
_TARGET = {
    "id": {"type": "str"},
    "name": {"type": "str"},
    "host": {"type": "str", "required": True},
    "port": {"type": "int", "required": True},
    "named": {"type": "bool", "default": True},
}
SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "step": {"type": "str", "required": True, "choices": list(_STEPS)},
    "slots": {"type": "list", "elements": "str"},
    "slots_by_node": {"type": "dict"},
    "ids": {"type": "list", "elements": "str"},
    "target": {"type": "dict", "options": _TARGET},
    "account": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "password_hash": {"type": "str", "no_log": True},
}
