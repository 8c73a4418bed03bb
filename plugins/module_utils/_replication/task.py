"""The work of valkey_replica: validate first; then the credentials, the role, the file and the wait."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._config import process
from .._config import task as config
from .._config.document import Document, Edit, load, replace_entries
from .._config.names import canonical
from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError, NotListeningError
from .._files import require_writable
from .._lock import editing_file
from . import pause, steps
from .address import Address
from .observe import holds_writes, observe, upstream
from .plan import Node, Request, Step, choose

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "path": {"type": "path", "required": True},
    "primary_user": {"type": "str"},
    "primary_password": {"type": "str", "no_log": True},
    "primary_host": {"type": "str"},
    "primary_port": {"type": "int"},
    "step_down": {"type": "bool", "default": False},
    "pause_writes": {"type": "int"},
    "follow": {"type": "bool", "default": False},
    "repoint": {"type": "bool", "default": False},
    "wait_for_link": {"type": "bool", "default": True},
    "wait_timeout": {"type": "float", "default": 60.0},
}

_STOPPED = {"running": False, "role": None, "primary": None}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Bring the node's replication credentials, its role and its file's ``replicaof`` line to what was asked."""
    request = Request.from_params(params)
    login = Login.from_params(params)
    try:
        client = Client(login)
    except NotListeningError:
        if request.acts:
            raise
        return {**_set_credentials(params, check_mode), "role_changed": False, **_STOPPED}
    with client:
        return _run(params, check_mode, request, client)


def _run(params: Mapping[str, Any], check_mode: bool, request: Request, client: Client) -> dict[str, Any]:
    path = Path(params["path"])
    node = _look(client, path, request)
    step = choose(request, node)
    before = upstream(node.replication)
    primary = request.primary if request.repoint else before or request.primary
    document = load(path)
    # During a switchover a node names its successor before that has agreed, so neither role is safe to store.
    stores = not node.clustered and not node.replication["failing_over"]
    stale = stores and _store(document, primary, check_mode=True)
    if stale:
        require_writable(path)

    result = _set_credentials(params, check_mode)
    if not check_mode:
        try:
            _take(step, request, client, params["wait_timeout"])
            result["changed"] |= step is not Step.NONE
            if stores:
                # Asked again, since Sentinel may have given the node another role meanwhile.
                with editing_file(path, check_mode):
                    result["changed"] |= _store(load(path), upstream(observe(client)), check_mode=False)
            if params["wait_for_link"] and request.primary and request.primary == primary:
                steps.await_link(client, params["wait_timeout"])
        except KeyfleetError as error:
            raise KeyfleetError(str(error), changed=result["changed"]) from None

    diff = result["diff"]
    if stale:
        _show(diff, "file", "replicaof", " ".join(document.last("replicaof") or ["no one"]), _words(primary))
    if primary != before:
        _show(diff, "live", "replicaof", _words(before), _words(primary))
    if step in (Step.PAUSE, Step.UNPAUSE, Step.FOLLOW):
        _show(diff, "live", "writes paused", bool(node.replication["paused"]), step is Step.PAUSE)
    return {
        **result,
        "changed": result["changed"] or stale or step is not Step.NONE,
        "role_changed": stale,
        "running": True,
        "role": "replica" if primary else "primary",
        "primary": primary.as_dict() if primary else None,
    }


def _look(client: Client, path: Path, request: Request) -> Node:
    info = client.info("server", "cluster", "persistence", "keyspace")
    process.require_own_file(info, path, client.login.address)
    live = client.config("replica-announce-ip", "replica-announce-port", "tls-replication", "tls-port", "port")
    listening = live["tls-port" if live.get("tls-replication") == "yes" else "port"]
    seen = observe(client)
    if seen["paused"] is None and (request.follow or request.pause == 0):
        seen["paused"] = holds_writes(client)
    return Node(
        where=client.login.address,
        announced=Address(live["replica-announce-ip"], int(live["replica-announce-port"]) or int(listening)),
        clustered=info["cluster_enabled"] == "1",
        has_data=info["loading"] == "1" or any(text.startswith("keys=") for text in info.values()),
        replication=seen,
    )


def _set_credentials(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    given = {"primaryuser": params["primary_user"], "primaryauth": params["primary_password"]}
    options = {name: params.get(name) for name in config.SPEC}
    options["settings"] = {name: value for name, value in given.items() if value is not None}
    result = config.run(options, check_mode)
    kept = {name: result[name] for name in ("changed", "diff", "warnings")}
    return {**kept, "login_changed": "primaryauth" in result["changed_settings"]}


def _take(step: Step, request: Request, client: Client, seconds: float) -> None:
    if step is Step.UNPAUSE and request.follow:
        pause.release(client)
    elif step is Step.UNPAUSE:
        pause.end(client)
    elif step is Step.PAUSE and request.pause:
        steps.hold_writes(client, request.pause, seconds)
    elif step is Step.JOIN and request.primary:
        steps.join(client, request.primary)
    elif step is Step.FOLLOW and request.primary:
        steps.follow(client, request.primary)
    elif step is Step.STEP_DOWN and request.primary:
        steps.step_down(client, request.primary, seconds)


def _store(document: Document, primary: Address | None, *, check_mode: bool) -> bool:
    """Make the next start take this role, and return whether the file had to change for that."""
    if " ".join(document.last("replicaof") or ["no one"]).lower() == _words(primary).lower():
        return False
    lines = [["replicaof", primary.host, str(primary.port)]] if primary else []
    edit = Edit(lambda entry: canonical(entry.name) == "replicaof", lines)
    return replace_entries(document, [edit], check_mode=check_mode)


def _words(primary: Address | None) -> str:
    return f"{primary.host} {primary.port}" if primary else "no one"


def _show(diff: dict[str, Any], place: str, name: str, before: object, after: object) -> None:
    diff["before"].setdefault(place, {})[name] = before
    diff["after"].setdefault(place, {})[name] = after
