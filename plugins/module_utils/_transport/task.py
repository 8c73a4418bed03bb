"""The work of valkey_transport: list an instance, or validate the request and then move it by one stage."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._config import process
from .._config.document import Document, Edit, load, render, replace_entries
from .._config.plan import describe
from .._connection import CONNECTION_SPEC, Client, Login, is_sentinel
from .._errors import KeyfleetError, NotListeningError
from .._lock import editing_file
from .._replication.steps import await_link
from . import bus, connections, listing, sentinel_file, switch
from .change import Change, apply, left_behind, prepare
from .instance import Instance, read_running, read_stopped
from .request import Request
from .stages import STAGES

_PEER = {
    "host": {"type": "str"},
    "plain_port": {"type": "int", "required": True},
    "tls_port": {"type": "int", "required": True},
}
SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "path": {"type": "path", "required": True},
    "stage": {"type": "str", "choices": list(STAGES)},
    "plain_port": {"type": "int"},
    "tls_port": {"type": "int"},
    "content": {"type": "str"},
    "optional": {"type": "list", "elements": "str"},
    "peers": {"type": "list", "elements": "dict", "options": _PEER},
    "disconnect": {"type": "bool"},
    "sentinel_path": {"type": "path"},
    "cluster_step": {"type": "str", "choices": ["arm", "fire", "collect", "reannounce"]},
    "token": {"type": "str", "no_log": True},
    "wait_timeout": {"type": "float", "default": 60.0},
}
CONSTRAINTS: dict[str, Any] = {
    "withheld": ("content",),
    "required_by": {
        "stage": ("plain_port", "tls_port"),
        "optional": "content",
        "token": "cluster_step",
        **dict.fromkeys(("content", "peers", "disconnect", "sentinel_path", "cluster_step"), "stage"),
    },
    "required_if": [("cluster_step", step, ("token",)) for step in ("arm", "fire")],
    "mutually_exclusive": [("cluster_step", "sentinel_path")],
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    request = Request.from_params(params) if params["stage"] else None
    path, login = Path(params["path"]), Login.from_params(params)
    try:
        client = Client(login)
    except NotListeningError:
        if request and request.stage in ("added", "switched") and path.is_file() and load(path).named("sentinel"):
            return _move_sentinel(load(path), request, login.timeout, check_mode)
        if request:
            raise
        stopped = read_stopped(load(path))
        process.require_stopped(stopped.stored, path, login.address, login.timeout)
        return listing.describe(stopped, None)
    with client:
        info = client.info("server")
        if request and is_sentinel(info):
            raise KeyfleetError(
                f"The server at {client.login.address} is a Sentinel, whose ports change only with a restart. Use "
                "valkey_sentinel for that, and sentinel_path for its links."
            )
        # That check refuses every Sentinel, which is only listed here.
        process.require_own_file({**info, "server_mode": "", "redis_mode": ""}, path, client.login.address)
        if request:
            flipped_at = switch.collect(client) if params["cluster_step"] == "collect" else None
            instance = read_running(client, load(path), info)
            return {**_move(client, instance, request, params, check_mode), "flipped_at": flipped_at}
        instance = read_running(client, load(path), info)
        ports = {name: port or params[f"{name}_port"] or 0 for name, port in instance.ports.items()}
        return listing.describe(instance, connections.by_port(client, ports))


def _move_sentinel(document: Document, request: Request, timeout: float, check_mode: bool) -> dict[str, Any]:
    """For a stopped Sentinel that has no data server beside it."""
    edits = sentinel_file.plan_edits(document, request, timeout)
    changed = render(document, edits) != document.content
    replace_entries(document, edits, check_mode=check_mode)
    return {"changed": changed, "stage": request.stage, "closed": 0}


def _move(
    client: Client, instance: Instance, request: Request, params: Mapping[str, Any], check_mode: bool
) -> dict[str, Any]:
    step = params["cluster_step"]
    _require_fitting_step(instance, request, step)
    change = prepare(client, instance, request, check_mode)
    sentinel = load(Path(params["sentinel_path"])) if params["sentinel_path"] else None
    sentinel_edits = sentinel_file.plan_edits(sentinel, request, client.login.timeout) if sentinel else []
    result = _predict(instance, change, sentinel, sentinel_edits)
    result["closed"] = len(left_behind(client, instance, change)) if request.disconnect else 0
    result["changed"] |= bool(result["closed"]) or step == "reannounce"
    result["stage"] = request.stage
    secure = request.stage == "switched"
    if step == "arm":
        if not check_mode:
            switch.arm(client, instance, params["token"], secure=secure)
        return {"changed": False, "stage": instance.stage, "closed": 0}
    if check_mode:
        return result
    # The armed process writes the file, and the step collect finishes whatever it leaves undone.
    if step == "fire" and (instance.stage == request.stage or switch.fire(client, params["token"], secure=secure)):
        return result
    try:
        _carry_out(client, instance, request, change, step)
        if sentinel:
            replace_entries(sentinel, sentinel_edits, check_mode=False)
        if change.primary and request.stage in ("added", "switched"):
            await_link(client, request.seconds)
    except KeyfleetError as error:
        raise KeyfleetError(str(error), changed=result["changed"]) from None
    return result


def _require_fitting_step(instance: Instance, request: Request, step: str | None) -> None:
    if step and not instance.clustered:
        raise KeyfleetError(f"{instance.document.path} is not the file of a cluster node. Remove cluster_step.")
    if step in ("arm", "fire") and not {instance.stage, request.stage} <= {"added", "switched"}:
        raise KeyfleetError(f"cluster_step: {step} only moves between the stages 'added' and 'switched'. Remove it.")


def _carry_out(client: Client, instance: Instance, request: Request, change: Change, step: str | None) -> None:
    since = bus.now(client)
    with editing_file(instance.document.path, check_mode=False):
        apply(client, instance, change)
    if request.disconnect:
        connections.close(client, left_behind(client, instance, change))
    if not instance.clustered:
        return
    switch.disarm(client)
    if step == "reannounce":
        bus.reannounce(client, instance, request)
    elif change.plan.live:
        bus.announce(client, instance)
    if (instance.stage, request.stage) == ("switched", "removed"):
        bus.await_new_links(client, instance, request, since)
    if step == "collect":
        bus.await_agreement(client, instance, request)


def _predict(instance: Instance, change: Change, sentinel: Document | None, edits: list[Edit]) -> dict[str, Any]:
    described = describe(change.plan, instance.stored, instance.live)
    before, after = described["diff"]["before"], described["diff"]["after"]
    if not instance.clustered:
        for place, old in (("live", instance.primary), ("file", instance.stored_primary)):
            if old != change.primary:
                before[place]["replicaof"], after[place]["replicaof"] = (
                    str(old or "no one"),
                    str(change.primary or "no one"),
                )
    if sentinel and render(sentinel, edits) != sentinel.content:
        before["sentinel"], after["sentinel"] = (
            "dials and announces other ports",
            "dials and announces those of the stage",
        )
    return {"changed": before != after, "diff": described["diff"], "warnings": described["warnings"]}
