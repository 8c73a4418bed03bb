"""The work of valkey_config: plan and refuse first, which is all that check mode does; then the server; then the file.

In that order, a CONFIG REWRITE at any moment agrees with the outcome, and a value that the server refuses is never
stored. ``appendonly`` comes last, and outside the lock: its wait must not hold up a revocation.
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
from .._processes import installed_release
from .._servers import OLDER_NAMES, Release
from . import append_only, hazards, live, material, process, reload, scratch
from .catalogue import IGNORED, IGNORED_BY_SOME, KNOWN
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
    "wait_timeout": {"type": "float", "default": 300.0},
}
WITHHELD = ("settings", "content")
"""Options that may hold secrets among ordinary values."""


@dataclass(frozen=True)
class _Job:
    """What was asked for, and the file before and after."""

    declared: Settings
    executable: str | None
    stand_in: bool
    """Whether this is a check-mode run before adoption. In the real run, valkey_node defines ``default`` first."""
    login: Login
    check_mode: bool
    document: Document
    stored: dict[str, str]
    edits: list[Edit]
    edited: Document


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Bring the file, and the server if it runs, to the declared directives."""
    declared = {**parse_content(params["content"] or ""), **parse_settings(params["settings"] or {})}
    login = Login.from_params(params)
    with contextlib.ExitStack() as connection:
        with editing_file(params["path"], check_mode):
            document, client = load(Path(params["path"])), None
            with contextlib.suppress(NotListeningError):
                client = connection.enter_context(Client(login))
            declared, warnings = _in_effect(declared, params["optional"] or [], document, client)
            names = _older_names(declared, document, client, params["executable"])
            job, plan = _prepare(declared, names, params, client.login if client else login, check_mode, document)
            plan.warnings += warnings
            result = _configure_running(job, plan, client) if client else _configure_stopped(job, plan)
        if client and append_only.NAME in plan.names and not check_mode:
            _switch_append_only(job, plan, client, params["wait_timeout"])
    return result


def _in_effect(
    declared: Settings, optional: list[str], document: Document, client: Client | None
) -> tuple[Settings, list[str]]:
    """Leave out what is optional and missing, and with a warning what the server would accept and ignore."""
    doubtful = sorted(IGNORED_BY_SOME.intersection(declared)) if client else []
    if client and (optional or doubtful):
        process.require_own_file(client.info("server"), document.path, client.login.address)
    present = live.present(client, [*optional, *doubtful]) if client else effective(document.entries)
    ignored = [name for name in with_values(declared) if name in IGNORED or (name in doubtful and name not in present)]
    warnings = [
        f"Valkey ignores '{name}', and accepts it only so that old files still start. {IGNORED.get(name, 'Remove it.')}"
        for name in ignored
    ]
    return without_missing(declared, [*optional, *ignored], set(present).difference(ignored)), warnings


def _older_names(declared: Settings, document: Document, client: Client | None, program: str | None) -> dict[str, str]:
    """Return the names to write, where they differ. If no server can be asked, a line that exists keeps its own."""
    renamed = OLDER_NAMES.keys() & declared.keys()
    if not renamed:
        return {}
    release = Release.from_info(client.info("server")) if client else program and installed_release(Path(program))
    if release:
        return {name: release.directive(name) for name in renamed}
    return {name: entry.name for name in renamed for entry in document.named(name)}


def _held_back(job: _Job, plan: Plan) -> list[str]:
    """Return the directives that wait for the data to be written. Snapshots go on until the append-only file exists."""
    turns_on = append_only.NAME in plan.names and (job.declared[append_only.NAME] or "").lower() == "yes"
    return [append_only.NAME, "save"] if turns_on else [append_only.NAME]


def _switch_append_only(job: _Job, plan: Plan, client: Client, seconds: float) -> None:
    path, held_back = job.document.path, _held_back(job, plan)
    try:
        append_only.switch(client, job.declared[append_only.NAME], seconds)
        if "save" in held_back and "save" in plan.live:
            client.call("CONFIG", "SET", "save", plan.live["save"])
        if names := [name for name in held_back if name in plan.file]:
            with editing_file(path, check_mode=False):
                document = load(path)
                edits = [edit_for(document, name, job.declared[name]) for name in names]
                replace_entries(document, edits, check_mode=False)
    except KeyfleetError as error:
        error.result["changed"] = True
        raise


def _prepare(
    declared: Settings,
    names: Mapping[str, str],
    params: Mapping[str, Any],
    login: Login,
    check_mode: bool,
    document: Document,
) -> tuple[_Job, Plan]:
    stored = effective(document.entries)
    # The server reports and rewrites its directory with links resolved.
    if directory := declared.get("dir"):
        declared["dir"] = str(Path(directory).resolve())
        if Path(stored.get("dir", "")).is_absolute():
            stored["dir"] = str(Path(stored["dir"]).resolve())
    plan = Plan(file_differences(declared, stored))
    edits = [edit_for(document, name, value, names.get(name)) for name, value in plan.file.items()]
    edited = parse(document.path, render(document, edits)) if edits else document
    stand_in = params.get("stand_in", False)
    return _Job(declared, params["executable"], stand_in, login, check_mode, document, stored, edits, edited), plan


def _configure_stopped(job: _Job, plan: Plan) -> dict[str, Any]:
    process.require_stopped(job.stored, job.document.path, job.login.address, job.login.timeout)
    changes = with_values(plan.file)
    if job.executable:
        lines = scratch.declared_lines(job.edits) + scratch.stored_lines(job.edited)
        scratch.require_parses(job.executable, lines, job.login.timeout)
    else:
        scratch.require_known(changes)
    _check_next_start(job, plan)
    hazards.require_data_survives(plan.file, job.stored, effective(job.edited.entries))
    replace_entries(job.document, job.edits, check_mode=job.check_mode)
    return describe(plan, job.stored, None)


def _configure_running(job: _Job, plan: Plan, client: Client) -> dict[str, Any]:
    info = client.info("server")
    process.require_own_file(info, job.document.path, job.login.address)
    current = live.read(client, with_values(job.declared))
    _plan_live(job, plan, client, info, current)
    _check_next_start(job, plan)
    _plan_forgetting(job, plan, current)
    _plan_reload(job, plan, info, current)
    if not job.check_mode:
        _apply(job, plan, client, current)
    return describe(plan, job.stored, current)


def _plan_live(job: _Job, plan: Plan, client: Client, info: Mapping[str, str], current: Mapping[str, str]) -> None:
    """Sort the live differences into those to set now and those that wait for a restart."""
    differing = live_differences(with_values(job.declared), current, plan.file)
    changes = {**differing, **with_values(plan.file)}
    # With enable-protected-configs these can be set live, but the next start would find no data there.
    fixed = live.try_values(client, changes) | {"dir", "dbfilename"}.intersection(changes)
    if job.executable:
        scratch.require_parses(job.executable, scratch.declared_lines(job.edits), job.login.timeout)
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
    plan.warnings += hazards.rewrite_warnings(changes, Release.from_info(info))
    hazards.require_listener(dict(plan.live), {**current, **plan.live})
    if "requirepass" in plan.live:
        hazards.require_sound_access({"requirepass": plan.live["requirepass"]}, job.document, job.stored)


def _plan_forgetting(job: _Job, plan: Plan, current: Mapping[str, str]) -> None:
    """A removed requirepass goes from the running server too, or the next CONFIG REWRITE would store it again."""
    removed = job.declared.get("requirepass", "") is None
    if removed and current["requirepass"] and hazards.defines_default(job.document, job.stored):
        plan.live["requirepass"] = ""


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
    commands = {"tls-cert-file": values["tls-cert-file"], **plan.live} if plan.reload else dict(plan.live)
    held_back = _held_back(job, plan)
    commands = {name: value for name, value in commands.items() if name not in held_back}
    if commands.get("requirepass") == "":
        live.forget_requirepass(client)
        del commands["requirepass"]
    if plan.reload:
        reload.apply_proved(client, commands, current)
    elif commands:
        live.apply(client, commands, current)
    try:
        edits = [edit for edit in job.edits if edit.scope not in [(name,) for name in held_back]]
        replace_entries(job.document, edits, check_mode=False)
        if plan.reload:
            material.record_load(job.document.path, loaded)
    except KeyfleetError as error:
        note = " The running server has the new settings already." if commands else ""
        raise KeyfleetError(f"{error}{note}", changed=bool(commands)) from None
    if commands:
        plan.warnings += [
            f"The server accepted '{name}' but reports another value, so each run sets it again. Declare the value "
            "that CONFIG GET shows."
            for name in live_differences(commands, live.read(client, commands), {})
        ]
