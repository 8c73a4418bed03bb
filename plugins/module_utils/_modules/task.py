"""The call ``server_modules`` of valkey_apply: a server's modules, in its file and, where it allows that, live.

Modules that are not declared stay. The file comes first, so that no server holds a module's data and would then start
without it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._config import process
from .._config.document import Document, load, parse, render, replace_entries
from .._config.stored import effective, on_command_line
from .._connection import CONNECTION_SPEC, Client, Login, pairs
from .._errors import KeyfleetError, NotListeningError, ReplyError
from .._files import require_writable
from .._lock import editing_file
from .._node.footprint import look_up
from .._processes import read_text
from .._systemd import executable_places, find_service
from .._waiting import log_reason, log_tail
from .plan import DIRECTIVE, Module, may_load, show, stored
from .trial import try_modules, vocabulary

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **{name: {"type": "str", "required": True} for name in ("path", "executable", "owner", "group")},
    "service": {"type": "list", "elements": "str", "required": True},
    "modules": {
        "type": "list",
        "elements": "dict",
        "required": True,
        "options": {"path": {"type": "str", "required": True}, "args": {"type": "list", "elements": "str"}},
    },
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """``awaited`` in the result has the names that rules and settings can use only once all modules are loaded."""
    declared = [Module(each["path"], tuple(each["args"] or ())) for each in params["modules"]]
    with contextlib.ExitStack() as stack:
        stack.enter_context(editing_file(params["path"], check_mode))
        document, client = load(Path(params["path"])), None
        with contextlib.suppress(NotListeningError):
            client = stack.enter_context(Client(Login.from_params(params)))
        loaded, loadable, pending = _compare_live(client, document, declared) if client else ([], [], [])
        edits = [each.edit() for each in declared if stored(document.entries).count(each) != 1]
        edited = parse(document.path, render(document, edits))
        unsaved = [each for each in declared if each not in stored(document.entries)]
        offered = _try(edited, declared, params) if edits or loadable or pending else set()
        awaited = offered - vocabulary(client) if client and offered else set()
        if edits:
            require_writable(document.path)
        replace_entries(document, edits, check_mode=check_mode)
        if client and not check_mode:
            for module in loadable:
                _load(client, module)
    before = {"file": show(stored(document.entries), declared), "live": show(loaded, declared)}
    after = {"file": show(stored(edited.entries), declared), "live": show([*loaded, *loadable], declared)}
    return {
        "changed": bool(edits or loadable),
        "changes": [each.name for each in declared if each in (*unsaved, *loadable)],
        "pending_restart": [f"the module {each.name}" for each in pending],
        "awaited": sorted(awaited),
        "diff": {"before": before, "after": after},
    }


def _compare_live(
    client: Client, document: Document, declared: Sequence[Module]
) -> tuple[list[Module], list[Module], list[Module]]:
    """Return the modules that are loaded, those to load now, and those that wait for a restart."""
    info = client.info("server")
    process.require_own_file(info, document.path, client.login.address)
    loaded = [Module(each["path"], tuple(each["args"])) for each in map(pairs, client.call("MODULE", "LIST"))]
    mapped = read_text("/proc", info["process_id"], "maps")
    due = [each for each in declared if each not in loaded or f" {Path(each.path).resolve()} (deleted)" in mapped]
    allowed = may_load(client.config("enable-module-command"), client.login.unix_socket, client.login.host)
    # A module is never unloaded: that fails if it has a data type, and takes its commands from their clients.
    loadable = [each for each in due if allowed and each.name not in {one.name for one in loaded}]
    return loaded, loadable, [each for each in due if each not in loadable]


def _try(edited: Document, declared: Sequence[Module], params: Mapping[str, Any]) -> set[str]:
    """Refuse what the next start would fail on, and return what a server with all modules knows."""
    account, service = look_up(params["owner"], params["group"]), find_service(params["service"])
    if account is None:
        raise KeyfleetError(f"There is no user '{params['owner']}' with a group '{params['group']}'. Run site.")
    if DIRECTIVE in on_command_line(service.command):
        raise KeyfleetError(
            f"The service {service.name} gives --{DIRECTIVE} on its command line, and a module that is named twice "
            f"stops the start. Move that to {edited.path}, and run 'systemctl daemon-reload'."
        )
    places = executable_places(service.name) if service.exists else None
    for module in declared:
        path = Path(module.path).resolve()
        if not path.is_file():
            raise KeyfleetError(f"There is no module {module.path}. Install it first, or correct its path.")
        if places is not None and not any(path.is_relative_to(Path(each).resolve()) for each in places):
            raise KeyfleetError(
                f"The service {service.name} may not execute {path}, because of NoExecPaths. Put the module below "
                "/usr/lib, or add its directory to the unit's ExecPaths."
            )
    values = effective(edited.entries)
    modules = [Module(str(Path(values.get("dir", ""), each.path)), each.args) for each in stored(edited.entries)]
    settings = [[entry.name, *entry.arguments] for entry in edited.entries if "." in entry.name]
    return try_modules(params["executable"], [*(each.words for each in modules), *settings], account)


def _load(client: Client, module: Module) -> None:
    try:
        client.call("MODULE", "LOAD", module.path, *module.args)
    except ReplyError:
        live = client.config("dir", "logfile")
        lines = [line for line in log_tail(str(Path(live["dir"], live["logfile"]))) if module.path in line]
        raise KeyfleetError(
            f"The server at {client.login.address} could not load {module.path}, although a trial could."
            f"{log_reason(lines)} Its file names the module now, so fix that or delete the line before it restarts.",
            changed=True,
        ) from None
