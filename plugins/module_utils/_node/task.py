"""The work of valkey_node: an instance's place on its machine, and the operator's way in."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._connection import CONNECTION_SPEC, Login
from .._errors import KeyfleetError
from .._rotation.clock import now
from .._store.secret_task import generate_password
from .._survey.contact import CONTACT_SPEC
from . import accounts, operator, texts
from .footprint import Footprint, look_up
from .record import DEFAULT_INSTANCE, INSTANCE_NAME, OPERATOR, PASSWORD_FILE, RECORD_FILE, ROOT, encode_record
from .service import keep_service, runtime_directory

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **CONTACT_SPEC,
    "root": {"type": "path", "default": ROOT},
    "instance": {"type": "str", "default": DEFAULT_INSTANCE},
    "kind": {"type": "str", "choices": ["server", "sentinel"], "default": "server"},
    "config_file": {"type": "path", "required": True},
    "acl_file": {"type": "path"},
    "data_dir": {"type": "path"},
    "log_file": {"type": "path"},
    "owner": {"type": "str", "default": "valkey"},
    "group": {"type": "str", "default": "valkey"},
    "bin_dir": {"type": "path", "default": "/usr/bin"},
    "cli": {"type": "path", "default": "/usr/local/bin/keyfleet-cli"},
    "service": {"type": "list", "elements": "str"},
    "lock_default": {"type": "bool", "default": False},
    "revoked_hashes": {"type": "list", "elements": "str", "no_log": True},
    "operator_step": {"type": "str", "choices": list(operator.STEPS)},
    "record": {"type": "dict", "default": {}},
    "accounts": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "name": {"type": "str", "required": True},
            "rules": {"type": "str", "required": True},
            "rules_since": {"type": "dict"},
            "password_hashes": {"type": "list", "elements": "str", "required": True, "no_log": True},
            "revoked_hashes": {"type": "list", "elements": "str", "no_log": True},
            "allow_cutover": {"type": "bool", "default": False},
        },
    },
}


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Rehearse, so that any refusal comes before the first write, and then do what the rehearsal found."""
    if not INSTANCE_NAME.fullmatch(params["instance"]):
        raise KeyfleetError(f"instance: '{params['instance']}' is not a name. Use letters, digits, '.', '_' and '-'.")
    server = look_up(params["owner"], params["group"])
    if server is None:
        raise KeyfleetError(
            f"There is no user '{params['owner']}' with a group '{params['group']}' on this host. Install Valkey or "
            "create them first, or correct owner and group."
        )
    result = _reconcile(params, Footprint(server, check_mode=True))
    return result if check_mode or not result["changed"] else _reconcile(params, Footprint(server, check_mode=False))


def _reconcile(params: Mapping[str, Any], footprint: Footprint) -> dict[str, Any]:
    root = Path(params["root"])
    home = root / params["instance"] / params["kind"]
    login = replace(Login.from_params(params), home=str(home))
    writable = _keep_server_paths(params, footprint)
    for directory, mode in ((root, 0o755), (home.parent, 0o755), (home, 0o700)):
        footprint.own_directory(directory, mode)
    users = _keep_accounts(params, login, home, footprint)
    script = texts.instance_cli(Path(params["bin_dir"], "valkey-cli"), login, home / PASSWORD_FILE)
    footprint.own_file(home / "cli", script, 0o700)
    footprint.own_file(Path(params["cli"]), texts.dispatcher(root), 0o755)
    service = keep_service(footprint, params, writable) if params["service"] else None
    footprint.own_file(home / RECORD_FILE, encode_record(params["record"]).decode(), 0o600)
    return {
        "changed": bool(footprint.changes),
        "changes": footprint.changes,
        **users,
        "service": service,
        "login_user": OPERATOR,
        "login_password_file": str(home / PASSWORD_FILE),
        "diff": {"before": {"changes": []}, "after": {"changes": footprint.changes}},
    }


def _keep_accounts(params: Mapping[str, Any], login: Login, home: Path, footprint: Footprint) -> dict[str, Any]:
    """Set the reserved accounts, and take the operator through its step in an order that never locks it out."""
    stored = operator.load(home)
    before = stored or operator.Operator(generate_password())
    after = operator.advance(before, params["operator_step"], login.address)
    known = list(dict.fromkeys([after.password, *before.passwords])) if stored else []
    client = accounts.connect(login, known, params)
    if client is None and not params["acl_file"]:
        raise KeyfleetError(f"No server listens at {login.address}. Start it, or give acl_file.")
    keep = partial(accounts.keep_live, client) if client else accounts.keep_stored
    with client or contextlib.nullcontext():
        # The file moves to another password only when the server is known to have both.
        earlier = keep(before.passwords, params, footprint) if after.password != before.password else {}
        # A password is on disk before the server knows it, so an interrupted run cannot lose it.
        operator.save(footprint, home, after)
        report = {**keep(after.passwords, params, footprint), **earlier}
    if client and params["operator_step"] == "add":
        after = after.proved(now())
        operator.save(footprint, home, after)
    return {**report, "running": client is not None, "operator": after.describe()}


def _keep_server_paths(params: Mapping[str, Any], footprint: Footprint) -> list[Path]:
    """Return the directories in which the server writes. It replaces its files by renaming, so it needs theirs."""
    socket = params["login_unix_socket"]
    files = [params["config_file"], params["acl_file"], params["log_file"]]
    files.append(None if params["service"] and runtime_directory(socket) else socket)
    data = [Path(params["data_dir"])] if params["data_dir"] else []
    directories = list(dict.fromkeys([*data, *(Path(file).parent for file in files if file)]))
    for directory in directories:
        footprint.server_directory(directory, dedicated=directory in data)
    footprint.server_file(Path(params["config_file"]), texts.first_configuration(socket))
    if params["acl_file"]:
        footprint.server_file(Path(params["acl_file"]), None)
    return directories
