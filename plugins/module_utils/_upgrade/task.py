"""The call ``upgrade_step`` of valkey_apply: one step of an instance's upgrade. They are listed in their order."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from .._connection import CONNECTION_SPEC, Client, Login, reading_only
from .._inspection.health import WAIT_SPEC
from .._inspection.host import named_servers
from .._node.record import read_record
from .._servers import Release
from . import data
from .from_redis import FromRedis
from .pointing import point
from .switch import Switch
from .trial import Subject
from .way_back import WayBack

Step = Literal["room", "keep", "snapshot", "restart", "resume", "go_back", "finish"]

_RELEASE = {"type": "dict", "options": {name: {"type": "str", "required": True} for name in ("product", "version")}}
SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **{name: {"type": "str", "required": True} for name in ("kind", "path", "node_dir", "bin_dir", "owner", "group")},
    "step": {"type": "str", "choices": list(get_args(Step)), "required": True},
    "service": {"type": "list", "elements": "str", "required": True},
    "valkey_service": {"type": "list", "elements": "str", "required": True},
    "release": _RELEASE,
    "primary": _RELEASE,
    "wait": {"type": "dict", "options": WAIT_SPEC, "required": True},
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    step = params["step"]
    if check_mode and step != "room":
        return {"changed": True}
    if step in ("room", "keep", "snapshot"):
        with reading_only(), Client(Login.from_params(params)) as client:
            return _prepare(client, params)
    primary = params["primary"] and Release(**params["primary"])
    subject = Subject.of(params)
    kind = FromRedis if WayBack(subject.node_dir).redis_record else Switch
    switch = kind(subject, subject.program_in(Path(params["bin_dir"])), Release(**params["release"]), primary, params)
    if step == "go_back":
        return {"changed": switch.go_back()}
    if step == "finish":
        switch.finish()
    else:
        switch.go_forward(restart=step == "restart")
    return {"changed": True}


def _prepare(client: Client, params: Mapping[str, Any]) -> dict[str, Any]:
    if params["step"] == "room":
        data.require_room(client)
        return {"changed": False}
    if params["step"] == "snapshot":
        path = data.take_snapshot(client, Path(params["node_dir"]), params["wait"]["seconds"], params.get("resume"))
        return {"changed": True, "path": str(path)}
    subject, info = Subject.of(params), client.info("server")
    named = [*subject.service.command, info["executable"]]
    if Release.from_info(info).product == "Redis":
        program = named_servers(named)[0]
        redis = {"service": subject.service.name, "bin_dir": str(program.parent)}
        WayBack(subject.node_dir).keep_redis(program, {**(read_record(subject.node_dir) or {}), "redis": redis})
        return {"changed": True}
    kept = WayBack(subject.node_dir).keep_program(info, named, Path(params["bin_dir"]))
    if kept is None:
        gone = f"The program that the {subject.kind} runs was overwritten, so it could not go back after a failure."
        return {"changed": True, "warnings": [gone]}
    if str(kept) not in subject.service.command:
        # Until its turn, not even a crash may bring it up with the new version.
        point(subject.service, kept, sentinel=subject.kind == "sentinel", hold=True)
    return {"changed": True}
