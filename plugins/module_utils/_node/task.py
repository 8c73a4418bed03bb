"""The work of valkey_node: an instance's directories and service, and its operator account."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._acl.user import generate_password
from .._clock import now
from .._config.stored import path_of, read_directives
from .._connection import CONNECTION_SPEC, Client, Login
from .._contact import CONTACT_SPEC
from .._errors import KeyfleetError
from .._handshake import local_address
from .._lock import editing_file
from .._processes import program_of, server_program
from .._selinux.policy import confines
from .._servers import PRODUCT_SPEC
from . import accounts, operator, texts
from .certificate import keep_certificate
from .footprint import Footprint, is_out_of_reach, look_up, may_write
from .labels import apply_labels, define_labels
from .record import (
    CLI,
    DEFAULT_INSTANCE,
    INSTANCE_NAME,
    OPERATOR,
    PASSWORD_FILE,
    RECORD_FILE,
    ROOT,
    encode_record,
    read_certificate,
    refuse_later_record,
)
from .service import keep_service, runtime_directory, stop_service

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **CONTACT_SPEC,
    **PRODUCT_SPEC,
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
    "cli": {"type": "path", "default": CLI},
    "service": {"type": "list", "elements": "str"},
    "lock_default": {"type": "bool", "default": False},
    "stop": {"type": "bool", "default": False},
    "settle": {"type": "bool", "default": False},
    "only_passwords": {"type": "bool", "default": False, "no_log": False},
    "ports": {"type": "dict", "options": {name: {"type": "int", "default": 0} for name in ("tls", "plain")}},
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
    if not INSTANCE_NAME.fullmatch(params["instance"]):
        raise KeyfleetError(f"instance: '{params['instance']}' is not a name. Use letters, digits, '.', '_' and '-'.")
    server = look_up(params["owner"], params["group"])
    if server is None:
        raise KeyfleetError(
            f"There is no user '{params['owner']}' with a group '{params['group']}' on this host. Install Valkey or "
            "create them first, or correct owner and group."
        )
    if not (params["stop"] and stop_service(params, check_mode)):
        return _keep(params, server, check_mode)
    # What is left to do can be told only once it has stopped.
    try:
        result = {} if check_mode else _keep(params, server, check_mode)
    except KeyfleetError as error:
        error.result["changed"] = True
        raise
    changes = ["stop the service", *result.get("changes", [])]
    return {**result, "changed": True, "changes": changes, "diff": _diff(changes)}


def _diff(changes: list[str]) -> dict[str, Any]:
    return {"before": {"changes": []}, "after": {"changes": changes}}


def _keep(params: Mapping[str, Any], server: tuple[int, int], check_mode: bool) -> dict[str, Any]:
    """Run in check mode first, so that any refusal comes before the first write. Then make the changes."""
    with _turn(params, check_mode):
        result = _pass(params, Footprint(server, check_mode=True))
    if check_mode or not result["changed"]:
        return result
    footprint = Footprint(server, check_mode=False)
    directory = Path(params["config_file"]).parent
    if not directory.exists():
        footprint.server_directory(directory, dedicated=True)
    with _turn(params, check_mode):
        return _pass(params, footprint)


def _turn(params: Mapping[str, Any], check_mode: bool) -> contextlib.AbstractContextManager[None]:
    """Two runs that each made a password could leave one in the file and the other in the server."""
    return editing_file(params["config_file"], check_mode)


def _pass(params: Mapping[str, Any], footprint: Footprint) -> dict[str, Any]:
    home = Path(params["root"], params["instance"], params["kind"])
    login = replace(Login.from_params(params), home=str(home))
    refuse_later_record(home)
    stored = operator.load(home)
    before = stored or operator.Operator(generate_password())
    after = operator.advance(before, params["operator_step"], login.address)
    known = list(dict.fromkeys([after.password, *before.passwords])) if stored else []
    client = accounts.connect(login, known, params)
    if operator.is_cut_short(home) and not (client and client.login.password == before.password):
        before = replace(before, password=before.overlap.old if before.overlap else generate_password())
        after = operator.advance(before, params["operator_step"], login.address)
    with client or contextlib.nullcontext():
        report: dict[str, Any]
        if params["settle"]:
            # Only an adoption needs it, and every inspection would compile it.
            from .settle import move_to_acl_file_and_socket

            report = {
                "warnings": move_to_acl_file_and_socket(client, login, params, footprint),
                "operator": before.describe(),
            }
        elif params["only_passwords"]:
            report = _keep_accounts(client, (before, after), params, home, footprint)
        else:
            writable = _keep_server_paths(params, footprint)
            _keep_home(client, home, footprint)
            report = _keep_accounts(client, (before, after), params, home, footprint)
            report["service"] = _keep_tools(params, login, home, writable, footprint)
    return {
        "changed": bool(footprint.changes),
        "changes": footprint.changes,
        "service": None,
        "adding_users": [],
        "retiring_users": [],
        "changed_users": [],
        "changed_rules": [],
        **report,
        "running": client is not None,
        "login_user": OPERATOR,
        "login_password_file": str(home / PASSWORD_FILE),
        "operator_certificate": read_certificate(home),
        "diff": _diff(footprint.changes),
    }


def _keep_home(client: Client | None, home: Path, footprint: Footprint) -> None:
    for directory, mode in ((home.parent.parent, 0o755), (home.parent, 0o755), (home, 0o700)):
        footprint.own_directory(directory, mode)
    if client and not client.login.unix_socket and "name=unix," not in client.call("INFO", "server"):
        keep_certificate(footprint, home)


def _keep_accounts(
    client: Client | None,
    step: tuple[operator.Operator, operator.Operator],
    params: Mapping[str, Any],
    home: Path,
    footprint: Footprint,
) -> dict[str, Any]:
    """Set the reserved accounts, and take the operator through its step in an order that never locks it out."""
    before, after = step
    keep = partial(accounts.keep_live, client) if client else accounts.keep_stored
    # The file moves to another password only when the server is known to have both.
    earlier = keep(before.passwords, params, footprint) if after.password != before.password else {}
    # A password is on disk before the server knows it, so an interrupted run cannot lose it.
    operator.save(footprint, home, after)
    report = {**keep(after.passwords, params, footprint), **earlier}
    if client and params["operator_step"] == "add":
        after = after.proved(now())
        operator.save(footprint, home, after)
    return {**report, "operator": after.describe()}


def _keep_tools(
    params: Mapping[str, Any], login: Login, home: Path, writable: list[Path], footprint: Footprint
) -> str | None:
    """Keep keyfleet-cli, the service and the record. Return the service's name."""
    script = texts.instance_cli(program_of(params, "cli"), login, home, _ports(params, login))
    footprint.own_file(home / "cli", script, 0o700)
    footprint.own_file(Path(params["cli"]), texts.dispatcher(Path(params["root"])), 0o755)
    service = keep_service(footprint, params, writable) if params["service"] else None
    footprint.own_file(home / RECORD_FILE, encode_record(params["record"]).decode(), 0o600)
    return service


def _ports(params: Mapping[str, Any], login: Login) -> texts.Ports | None:
    ports = params["ports"]
    if not (ports and any(ports.values())):
        if login.config_file and not login.unix_socket:
            raise KeyfleetError("keyfleet-cli would not know where the server is. Add ports or login_unix_socket.")
        return None
    if login.tls or not all(0 <= port < 65536 for port in ports.values()):
        raise KeyfleetError("ports takes numbers up to 65535, and cannot go with tls. Correct or remove it.")
    values = read_directives(params["config_file"]) or {}
    sockets = dict.fromkeys(filter(None, (login.unix_socket, path_of(values, "unixsocket"))))
    return texts.Ports(list(sockets), local_address(values.get("bind", "")), ports["tls"], ports["plain"])


def _keep_server_paths(params: Mapping[str, Any], footprint: Footprint) -> list[Path]:
    """Return the directories in which the server writes. It replaces its files by renaming, so it needs theirs."""
    socket = params["login_unix_socket"]
    log = Path(params["log_file"] or os.devnull)
    # A log is only appended to, so one that exists needs no directory of its own.
    lone_log = log.is_file() and may_write(log, footprint.server) and is_out_of_reach(log.parent, footprint.server)
    files = [params["config_file"], params["acl_file"], None if lone_log or log.parts[1:2] == ("dev",) else log]
    files.append(None if params["service"] and runtime_directory(socket) else socket)
    data = [Path(params["data_dir"])] if params["data_dir"] else []
    directories = list(dict.fromkeys([*data, *(Path(file).parent for file in files if file)]))
    confined = confines(server_program(params))
    labels = define_labels(params, directories, footprint) if confined else {}
    for directory in directories:
        footprint.server_directory(directory, dedicated=directory in data)
    apply_labels(labels, footprint)
    footprint.server_file(Path(params["config_file"]), texts.first_configuration(socket, params["data_dir"]))
    if params["acl_file"]:
        footprint.server_file(Path(params["acl_file"]), None)
    return [*directories, *([log] if lone_log else [])]
