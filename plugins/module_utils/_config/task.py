"""The work of valkey_config: plan and refuse first, which is all that check mode does; then the server; then the file.

In that order, a CONFIG REWRITE at any moment agrees with the outcome, and a value that the server refuses is never
stored.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError, NotListeningError
from .._files import require_writable
from .._lock import editing_file
from . import hazards, live, material, process, reload, scratch
from .catalogue import KNOWN
from .declared import Settings, parse_content, parse_settings, without_missing
from .document import Document, Edit, load, parse, render, replace_entries
from .names import TLS_PATHS
from .plan import Plan, describe, file_differences, live_differences, with_values
from .stored import edit_for, effective

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "path": {"type": "path", "required": True},
    "settings": {"type": "dict"},
    "content": {"type": "str"},
    "optional": {"type": "list", "elements": "str"},
    "executable": {"type": "path"},
}
WITHHELD = ("settings", "content")
"""Options that may hold secrets among ordinary values."""


@dataclass(frozen=True)
class _Job:
    """What was asked for, and the file before and after."""

    declared: Settings
    executable: str | None
    stand_in: bool
    """Whether this is rehearsed at first contact, so that valkey_node will have defined ``default`` by then."""
    login: Login
    check_mode: bool
    document: Document
    stored: dict[str, str]
    edits: list[Edit]
    edited: Document


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Bring the file, and the server if it runs, to the declared directives."""
    with editing_file(params["path"], check_mode):
        return _run(params, check_mode)


def _run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    declared = {**parse_content(params["content"] or ""), **parse_settings(params["settings"] or {})}
    login = Login.from_params(params)
    document = load(Path(params["path"]))
    client = None
    with contextlib.suppress(NotListeningError):
        client = Client(login)
    with client or contextlib.nullcontext():
        if optional := params["optional"]:
            if client:
                process.require_own_file(client.info("server"), document.path, client.login.address)
            present = live.present(client, optional) if client else effective(document.entries)
            declared = without_missing(declared, optional, present)
        job, plan = _prepare(declared, params, client.login if client else login, check_mode, document)
        return _configure_running(job, plan, client) if client else _configure_stopped(job, plan)


def _prepare(
    declared: Settings, params: Mapping[str, Any], login: Login, check_mode: bool, document: Document
) -> tuple[_Job, Plan]:
    stored = effective(document.entries)
    # The server reports and rewrites its directory with links resolved.
    if directory := declared.get("dir"):
        declared["dir"] = str(Path(directory).resolve())
        if Path(stored.get("dir", "")).is_absolute():
            stored["dir"] = str(Path(stored["dir"]).resolve())
    plan = Plan(file_differences(declared, stored))
    edits = [edit_for(document, name, value) for name, value in plan.file.items()]
    edited = parse(document.path, render(document, edits)) if edits else document
    stand_in = params.get("stand_in", False)
    return _Job(declared, params["executable"], stand_in, login, check_mode, document, stored, edits, edited), plan


def _configure_stopped(job: _Job, plan: Plan) -> dict[str, Any]:
    process.require_stopped(job.stored, job.document.path, job.login.address, job.login.timeout)
    changes = with_values(plan.file)
    if job.executable:
        lines = scratch.declared_lines(changes) + scratch.stored_lines(job.edited)
        scratch.require_parses(job.executable, lines, job.login.timeout)
    else:
        scratch.require_known(changes)
    _check_next_start(job, plan)
    hazards.require_data_survives(plan.file, effective(job.edited.entries))
    replace_entries(job.document, job.edits, check_mode=job.check_mode)
    return describe(plan, job.stored, None)


def _configure_running(job: _Job, plan: Plan, client: Client) -> dict[str, Any]:
    info = client.info("server")
    process.require_own_file(info, job.document.path, job.login.address)
    current = live.read(client, with_values(job.declared))
    _plan_live(job, plan, client, info, current)
    _check_next_start(job, plan)
    _plan_reload(job, plan, info, current)
    if not job.check_mode:
        _apply(job, plan, client, current)
    return describe(plan, job.stored, current)


def _plan_live(job: _Job, plan: Plan, client: Client, info: Mapping[str, str], current: Mapping[str, str]) -> None:
    """Sort the live differences into those to set now and those that wait for a restart."""
    differing = live_differences(with_values(job.declared), current, plan.file)
    changes = {**differing, **with_values(plan.file)}
    fixed = live.rehearse(client, changes)
    if job.executable:
        scratch.require_parses(job.executable, scratch.declared_lines(with_values(plan.file)), job.login.timeout)
    else:
        scratch.require_known({name: changes[name] for name in fixed if name in plan.file and name in KNOWN})
    plan.live = {name: value for name, value in differing.items() if name not in fixed}
    for name in sorted(fixed & differing.keys()):
        if _restart_would_help(job, plan, info, name):
            plan.pending.append(name)
        else:
            plan.warnings.append(
                f"No restart will bring '{name}' into force: the server's command line or service unit overrules "
                f"{job.document.path}, or the server does. Change it there, or stop declaring it."
            )
    plan.warnings += hazards.data_warnings(plan.pending)
    plan.warnings += hazards.rewrite_warnings(changes, info.get("valkey_version", ""))
    hazards.require_listener(dict(plan.live), {**current, **plan.live})
    if "requirepass" in plan.live:
        hazards.require_sound_access({"requirepass": plan.live["requirepass"]}, job.document, job.stored)


def _restart_would_help(job: _Job, plan: Plan, info: Mapping[str, str], name: str) -> bool:
    """A restart is of no use if the server has already started from this very file and came out otherwise."""
    if name in ("daemonize", "supervised") and info.get("process_supervised", "no") != "no":
        return False
    files = {job.document.path, *(entry.path for entry in job.document.entries)}
    return name in plan.file or max(map(process.last_change, files)) >= process.start_time(info)


def _plan_reload(job: _Job, plan: Plan, info: Mapping[str, str], current: Mapping[str, str]) -> None:
    values = {**current, **plan.live}
    if not material.tls_is_on(values):
        return
    plan.reload = any(map(material.causes_load, plan.live))
    if not plan.reload and any(job.declared.get(name) for name in TLS_PATHS):
        plan.reload = not material.is_loaded(job.document.path, current, process.start_time(info), job.login.timeout)
    if plan.reload:
        require_writable(job.document.path)
        _check_tls(job, plan, values)


def _check_next_start(job: _Job, plan: Plan) -> None:
    if not plan.file:
        return
    values = effective(job.edited.entries)
    require_writable(job.document.path)
    access: Settings = {**with_values(plan.file)} if job.stand_in else plan.file
    hazards.require_sound_access(access, job.document, values)
    hazards.require_listener(plan.file, values)
    _require_paths(job, plan, hazards.needed_paths(plan.file, values))
    if material.tls_is_on(values) and any(name.startswith("tls-") for name in plan.file):
        hazards.require_complete_tls(values)
        if any(map(material.causes_load, plan.file)):
            _check_tls(job, plan, values)


def _check_tls(job: _Job, plan: Plan, values: Mapping[str, str]) -> None:
    hazards.require_complete_tls(values)
    _require_paths(job, plan, material.paths(values))
    material.require_fit(values)


def _require_paths(job: _Job, plan: Plan, paths: Mapping[str, Path]) -> None:
    """In check mode a missing path is only a warning, since the earlier task that makes it did not run either."""
    for name, path in paths.items():
        problem = f"'{name}' needs {path}, which does not exist. Create it before this task, or correct the value."
        if path.exists() or problem in plan.warnings:
            continue
        if not job.check_mode:
            raise KeyfleetError(problem)
        plan.warnings.append(problem)


def _apply(job: _Job, plan: Plan, client: Client, current: Mapping[str, str]) -> None:
    values = {**current, **plan.live}
    loaded = material.signatures(values) if plan.reload else {}
    # Setting this path, even to the same value, is the reload. Opening the port alone can revive an old certificate.
    commands = {"tls-cert-file": values["tls-cert-file"], **plan.live} if plan.reload else plan.live
    if plan.reload:
        reload.apply_proved(client, commands, current)
    elif commands:
        live.apply(client, commands, current)
    try:
        replace_entries(job.document, job.edits, check_mode=False)
        if plan.reload:
            material.record_load(job.document.path, loaded)
    except KeyfleetError as error:
        note = " The running server has the new settings already." if commands else ""
        raise KeyfleetError(f"{error}{note}", changed=bool(commands)) from None
    if plan.live:
        plan.warnings += [
            f"The server accepted '{name}' but reports another value, so each run sets it again. Declare the value "
            "that CONFIG GET shows."
            for name in live_differences(plan.live, live.read(client, plan.live), {})
        ]
