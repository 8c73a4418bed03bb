"""The work of valkey_info: everything that a judgement needs from one instance, in one read-only visit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from .._acl.aclfile import parse_users
from .._cluster import observe as cluster
from .._connection import CONNECTION_SPEC, Client, Login, is_sentinel, reading_only
from .._errors import KeyfleetError, LoginError, UnreachableError
from .._node.record import HAND_BACK_FILE, read_record
from .._pki.manifest import installed
from .._replication import observe as replication
from .._sentinel import observe as sentinel
from .._systemd import find_service
from .contact import CONTACT_SPEC, first_contact, require_complete
from .gate import GATE_SPEC, pass_gate
from .handshakes import shake_own, shake_peers, shake_probe
from .host import describe_host
from .rehearsal import rehearse
from .server import describe_server, select_settings
from .stored import describe_data, read_file

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **CONTACT_SPEC,
    "path": {"type": "path"},
    "service": {"type": "list", "elements": "str"},
    "node_dir": {"type": "path"},
    "tls_dir": {"type": "path"},
    "probe_dir": {"type": "path"},
    "tls_name": {"type": "str"},
    "bin_dir": {"type": "path", "default": "/usr/bin"},
    "owner": {"type": "str", "default": "valkey"},
    "group": {"type": "str", "default": "valkey"},
    "settings": {"type": "list", "elements": "str", "default": ["*"]},
    "users": {"type": "list", "elements": "str", "default": ["*"]},
    "peers": {
        "type": "list",
        "elements": "dict",
        "default": [],
        "options": {
            "host": {"type": "str", "required": True},
            "port": {"type": "int", "required": True},
            "name": {"type": "str"},
        },
    },
    "rehearse": {"type": "json"},
    "wait": {"type": "dict", "options": GATE_SPEC},
}
WITHHELD = ("rehearse",)


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the survey. Check mode makes no difference, as nothing is ever written."""
    with reading_only():
        return _survey(params)


def _survey(params: Mapping[str, Any]) -> dict[str, Any]:
    login = Login.from_params(params)
    require_complete(params)
    if params["wait"]:
        pass_gate(login, params)
    stored = read_file(params["path"])
    service = find_service(params["service"]) if params["service"] else None
    survey: dict[str, Any] = {
        "changed": False,
        "service": asdict(service) if service else None,
        "record": read_record(Path(params["node_dir"])) if params["node_dir"] else None,
        "hand_back": bool(params["node_dir"]) and Path(params["node_dir"], HAND_BACK_FILE).exists(),
        "tls_files": installed(params["tls_dir"]) if params["tls_dir"] else None,
        "file": None if stored is None else _describe_file(stored, params),
        **dict.fromkeys(("problem", "contact", "server", "handshake", "probe", "replication", "cluster", "sentinel")),
        "peers": [],
        "settings": {},
        "users": {},
    }
    survey.update(_visit(login, params, stored or {}))
    survey["host"] = describe_host(params, (survey["server"] or {}).get("version"))
    survey["logged_in"] = survey["problem"] is None
    survey["running"] |= service is not None and service.state in ("active", "reloading")
    survey["rehearsal"] = rehearse(params["rehearse"]) if params["rehearse"] else {}
    return survey


def _describe_file(stored: Mapping[str, str], params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "settings": select_settings(stored, params["settings"]),
        "defines_users": "user" in stored,
        **describe_data(stored),
    }


def _visit(login: Login, params: Mapping[str, Any], stored: Mapping[str, str]) -> dict[str, Any]:
    try:
        with Client(login) as client:
            return {"running": True, "contact": "login", **_describe_live(client, params, stored)}
    except KeyfleetError as error:
        failure = error
    seen = {"running": False, "problem": str(failure)}
    if params["path"] and not login.config_file:
        login = Login(unix_socket=login.unix_socket, config_file=params["path"], timeout=login.timeout)
    elif not isinstance(failure, LoginError):
        return {**seen, "running": not isinstance(failure, UnreachableError)}
    try:
        entered = first_contact(login, params)
        if entered is None:
            return {**seen, "running": True}
        with entered[0] as client:
            return {**seen, "running": True, "contact": entered[1], **_describe_live(client, params, stored)}
    except KeyfleetError as error:
        return {**seen, "running": not isinstance(error, UnreachableError)}


def _describe_live(client: Client, params: Mapping[str, Any], stored: Mapping[str, str]) -> dict[str, Any]:
    info = client.info()
    # A Sentinel has no CONFIG command.
    values = stored if is_sentinel(info) else client.config("*")
    users = parse_users(client.call("ACL", "LIST")) if params["users"] else {}
    return {
        "server": describe_server(info, values),
        "settings": select_settings(values, params["settings"]),
        "users": {
            name: {
                "enabled": user.enabled,
                "nopass": user.nopass,
                "password_count": len(user.hashes),
                "rules": str(user.rights),
            }
            for name, user in users.items()
            if any(fnmatchcase(name, pattern) for pattern in params["users"])
        },
        "replication": None if is_sentinel(info) else replication.observe(client),
        "cluster": cluster.observe(client) if info.get("cluster_enabled") == "1" else None,
        "sentinel": sentinel.observe(client) if is_sentinel(info) else None,
        "handshake": shake_own(client.login, values, params["tls_name"]),
        "probe": shake_probe(client.login, values, params["probe_dir"]),
        "peers": shake_peers(client.login, values, params["peers"]),
    }
