"""The work of valkey_info: everything that a judgement needs from one instance, in one read-only visit."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._acl.lines import next_default
from .._cluster.compact import compact
from .._config.document import Document
from .._config.stored import at_start, effective, read_configuration
from .._connection import CONNECTION_SPEC, Login, reading_only
from .._contact import CONTACT_SPEC, CONTACT_WITHHELD, require_complete
from .._node.record import owes_hand_back, read_certificate, read_record
from .._pki.manifest import installed
from .._systemd import find_service
from . import found, obstacles
from .gate import GATE_SPEC, pass_gate
from .host import describe_host
from .rehearsal import rehearse
from .server import select_settings
from .stored import describe_data
from .visit import Visit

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
    "connections": {"type": "list", "elements": "str", "default": []},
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
    "compact": {"type": "bool", "default": False},
    "rehearse": {"type": "json"},
    "wait": {"type": "dict", "options": GATE_SPEC},
}
WITHHELD = ("rehearse", *CONTACT_WITHHELD)


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the survey. Check mode makes no difference, as nothing is ever written."""
    with reading_only():
        return _survey(params)


def _survey(params: Mapping[str, Any]) -> dict[str, Any]:
    login = Login.from_params(params)
    require_complete(params)
    if params["wait"]:
        pass_gate(login, params)
    document = read_configuration(params["path"])
    service = find_service(params["service"]) if params["service"] else None
    survey: dict[str, Any] = {
        "changed": False,
        "service": asdict(service) if service else None,
        "record": read_record(Path(params["node_dir"])) if params["node_dir"] else None,
        "hand_back": bool(params["node_dir"]) and owes_hand_back(Path(params["node_dir"])),
        "operator_certificate": read_certificate(Path(params["node_dir"])) if params["node_dir"] else None,
        "tls_files": installed(params["tls_dir"]) if params["tls_dir"] else None,
        "file": _describe_file(effective(document.entries), params) if document else None,
        **dict.fromkeys(
            ("problem", "contact", "found", "server", "handshake", "probe", "replication", "cluster", "sentinel")
        ),
        "peers": [],
        "obstacles": [],
        "connections": [],
        "connection_count": 0,
        "watched": False,
        "settings": {},
        "users": {},
    }
    seen, stand_in = Visit(params, document, service.command if service else []).make(login)
    if document and "found" not in seen:
        stored = _describe_stored(document, params)
        seen.update(stored, obstacles=list(dict.fromkeys([*seen.get("obstacles", []), *stored["obstacles"]])))
    survey.update(seen)
    if params["compact"] and survey["cluster"]:
        survey["cluster"] = compact(survey["cluster"])
    survey["host"] = describe_host(params, (survey["server"] or {}).get("version"))
    survey["logged_in"] = survey["problem"] is None
    survey["running"] |= service is not None and service.is_running
    survey["rehearsal"] = rehearse(params["rehearse"], stand_in) if params["rehearse"] else {}
    return survey


def _describe_file(stored: Mapping[str, str], params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "settings": select_settings(stored, params["settings"]),
        "defines_users": "user" in stored,
        **describe_data(stored),
    }


def _describe_stored(document: Document, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``found`` and ``obstacles`` as far as the file tells them."""
    values, program = at_start(document.entries), Path(params["bin_dir"], "valkey-server")
    default = None
    with contextlib.suppress(OSError):
        default = next_default(document)
    return {
        "obstacles": obstacles.of_file(document, None),
        "found": {
            **found.describe_directives(values, default, params["tls_dir"]),
            **found.describe_links(values, document),
            **found.describe_process(values, None, str(program)),
            "config_file": str(document.path),
            "executable": str(program) if program.exists() else None,
        },
    }
