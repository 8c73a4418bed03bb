"""The work of valkey_audit_info: all that an audit needs from one instance, in one read-only execution."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .._acl.lines import roles_at_next_start
from .._acl.roles import parse_roles
from .._acl.server import read_server
from .._acl.user import DEFAULT, User
from .._backup.marks import read_last_backup
from .._config.document import Document, load
from .._config.names import canonical
from .._config.process import last_change, start_time
from .._config.stored import at_start
from .._connection import CONNECTION_SPEC, Client, Login, reading_only
from .._contact import CONTACT_SPEC, CONTACT_WITHHELD, enter, require_complete
from .._entry import explain
from .._errors import BusyError, KeyfleetError, NotListeningError
from .._firewall.coverage import firewall_of
from .._inspection.conditions import describe_conditions
from .._inspection.host import machine_id
from .._node.record import RECORD_FILE
from .._pki.manifest import installed
from .._servers import open_ports
from . import links, settings, users
from .files import describe_tls, find_exposed
from .text import printable

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **CONTACT_SPEC,
    "login_config_file": {"type": "path", "required": True},
    "other_config_files": {"type": "list", "elements": "path", "default": []},
    "digest_key": {"type": "str", "required": True, "no_log": True},
    "node_dir": {"type": "path"},
    "tls_dir": {"type": "path"},
}
WITHHELD = CONTACT_WITHHELD

_SHORTEST_KEY = 32
_NULLS = ("problem", "version", "role", "tls", "cluster", "users_damage", "last_backup")
_LISTS = ("authorities", "users", "unsaved_users", "unsaved_settings", "pending_restart", "exposed", "save_command")
_PEERING = ("ids", "announced", "links", "link_users")


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return what was observed. Only bad options fail: what is wrong with the instance is for the audit to report."""
    if len(params["digest_key"]) < _SHORTEST_KEY:
        raise KeyfleetError(f"digest_key is too short to hide passwords. Give {_SHORTEST_KEY} random characters.")
    require_complete(params)
    candidates = [Path(each) for each in (params["login_config_file"], *params["other_config_files"])]
    path = next((each for each in candidates if each.exists()), candidates[0])
    login = replace(Login.from_params(params), config_file=str(path))
    seen: dict[str, Any] = {
        **dict.fromkeys(_NULLS),
        **{name: [] for name in (*_LISTS, *_PEERING)},
        "changed": False,
        "config_file": str(path),
        "machine": machine_id(),
        "managed": bool(params["node_dir"]) and Path(params["node_dir"], RECORD_FILE).exists(),
        "settings": {},
        "conditions": [],
        "loopback_only": False,
    }
    try:
        files = installed(params["tls_dir"]) if params["tls_dir"] else None
        seen["authorities"] = files["authorities"] if files else []
        if params["node_dir"] and (backup := read_last_backup(Path(params["node_dir"]))):
            seen["last_backup"] = asdict(backup)
        seen.update(_examine(load(path), login, params))
    except (KeyfleetError, OSError) as error:
        seen.update(state="unconfigured", problem=explain(error))
    result: dict[str, Any] = printable(seen)
    return result


def _examine(document: Document, login: Login, params: Mapping[str, Any]) -> dict[str, Any]:
    stored = at_start(document.entries)
    saved = users.stored_users(document, stored)
    try:
        with reading_only(), enter(login, _without_futile_login(params, saved, stored))[0] as client:
            return _describe_live(client, document, stored, params)
    except KeyfleetError as error:
        state, problem = _explain_absence(error, document)
    return {
        "state": state,
        "problem": f"{problem} Only its files were examined.",
        "users": users.describe_users(saved, parse_roles(roles_at_next_start(document)), None, params["digest_key"]),
        "link_users": links.stored_link_users(document, stored),
        **_describe_setup(document, stored, login, running=state == "refused", sentinel="sentinel" in stored),
    }


def _explain_absence(error: KeyfleetError, document: Document) -> tuple[str, str]:
    """Return the state and the problem. A login's advice names this module's options, which users have not seen."""
    if isinstance(error, NotListeningError):
        return "stopped", f"Nothing listens where {document.path} says."
    if isinstance(error, BusyError):
        return "busy", str(error)
    if "login_password_file" in str(error):
        return "refused", "The server accepts none of the logins that the audit has."
    return "refused", str(error).partition(". ")[0].rstrip(".") + "."


def _without_futile_login(
    params: Mapping[str, Any], saved: Mapping[str, User], stored: Mapping[str, str]
) -> Mapping[str, Any]:
    """Keep a failed login out of ACL LOG where the files show that it would fail, and that default would not."""
    works = users.accepts(saved.get(params["first_login_user"] or DEFAULT), params["first_login_password"])
    if works or not (users.accepts(saved[DEFAULT], stored.get("requirepass")) and saved[DEFAULT].rights.unrestricted):
        return params
    return {**params, **dict.fromkeys(CONTACT_SPEC)}


def _describe_setup(
    document: Document, values: Mapping[str, str], login: Login, *, running: bool, sentinel: bool
) -> dict[str, Any]:
    rewrite = ["SENTINEL", "FLUSHCONFIG"] if sentinel else ["CONFIG", "REWRITE"]
    return {
        "settings": settings.shown(values),
        "loopback_only": settings.is_loopback_only(values),
        "tls": describe_tls({**values, **settings.shown(values)}, running, login.timeout),
        "exposed": find_exposed(document, values, login.password_file),
        "save_command": ["ACL", "SAVE"] if values.get("aclfile") else rewrite,
    }


def _describe_live(
    client: Client, document: Document, stored: Mapping[str, str], params: Mapping[str, Any]
) -> dict[str, Any]:
    server, info, key = read_server(client), client.info(), params["digest_key"]
    live = {canonical(name): value for name, value in client.config("*").items()} if server.config else {}
    values = live or {**stored, **open_ports(info, stored)}
    login = replace(client.login, password_file=params["login_password_file"])
    setup = _describe_setup(document, values, login, running=True, sentinel=server.is_sentinel)
    tls = setup["tls"]
    loaded = bool(tls and not tls["problems"] and [tls["served"]] == tls["chain"][:1])
    dialler = links.Dialler(values, key, login.timeout, loaded)
    # An older file that differs is overruled by the command line, and a restart would not help.
    edited = max(map(last_change, {document.path, *(entry.path for entry in document.entries)})) >= start_time(info)
    if server.is_sentinel:
        peering = links.describe_sentinel(client, document, dialler)
    else:
        peering = links.describe_server(client, info, dialler)
    if (cluster := peering.get("cluster")) and not setup["loopback_only"]:
        port = int(values.get("cluster-port", "0")) or cluster["bus_port"]
        cluster.update(bus_port=port, bus_firewall=firewall_of(port, params["node_dir"]))
    return {
        **setup,
        **peering,
        **users.compare_with_saved(client.login, server, stored),
        "state": "serving",
        "version": server.version,
        "conditions": describe_conditions(info, live),
        "users": users.describe_live_users(server, key),
        "unsaved_settings": settings.unsaved(live, stored),
        "pending_restart": settings.pending(live, stored) if edited else [],
    }
