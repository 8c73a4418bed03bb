"""The work of valkey_info: everything that a plan needs to know of one instance, in one read-only execution.

A host compiles whatever is imported, so this package imports the code for Sentinel and cluster only where it meets one.
"""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._acl.lines import next_default
from .._config.document import Document
from .._config.stored import at_start, effective, read_configuration
from .._connection import CONNECTION_SPEC, Login, reading_only
from .._contact import CONTACT_SPEC, CONTACT_WITHHELD, require_complete
from .._node.footprint import look_up
from .._node.record import has_firewall, is_half_restored, owes_hand_back, read_certificate, read_record
from .._pki.manifest import installed
from .._processes import server_program
from .._servers import PRODUCT_SPEC, Release
from .._systemd import Service, find_service, remembering
from . import found, obstacles
from .health import WAIT_SPEC, wait_until_healthy
from .host import describe_host, describe_program
from .live import LiveServer
from .prediction import predict
from .server import select_settings
from .stored import as_started_by, describe_data

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    **CONTACT_SPEC,
    **PRODUCT_SPEC,
    "path": {"type": "path"},
    "service": {"type": "list", "elements": "str"},
    "node_dir": {"type": "path"},
    "tls_dir": {"type": "path"},
    "probe_dir": {"type": "path"},
    "tls_name": {"type": "str"},
    "kind": {"type": "str", "choices": ["server", "sentinel"], "default": "server"},
    "bin_dir": {"type": "path", "default": "/usr/bin"},
    "valkey_bin_dir": {"type": "path"},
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
    "wait": {"type": "dict", "options": WAIT_SPEC},
}
WITHHELD = ("rehearse", *CONTACT_WITHHELD)


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Return the observed state. Check mode makes no difference, as nothing is ever written."""
    with reading_only():
        return _inspect(params)


def _inspect(params: Mapping[str, Any]) -> dict[str, Any]:
    login = Login.from_params(params)
    require_complete(params)
    if params["wait"]:
        wait_until_healthy(login, params)
    document = read_configuration(params["path"])
    service = find_service(params["service"]) if params["service"] else None
    observed: dict[str, Any] = {
        "changed": False,
        "service": asdict(service) if service else None,
        "record": read_record(Path(params["node_dir"])) if params["node_dir"] else None,
        "hand_back": bool(params["node_dir"]) and owes_hand_back(Path(params["node_dir"])),
        "firewall": bool(params["node_dir"]) and has_firewall(Path(params["node_dir"])),
        "half_restored": bool(params["node_dir"]) and is_half_restored(Path(params["node_dir"])),
        "operator_certificate": read_certificate(Path(params["node_dir"])) if params["node_dir"] else None,
        "tls_files": installed(params["tls_dir"]) if params["tls_dir"] else None,
        "file": _describe_file(effective(document.entries), service, params) if document else None,
        **dict.fromkeys(
            ("problem", "contact", "found", "server", "handshake", "probe", "replication", "cluster", "sentinel")
        ),
        "peers": [],
        "obstacles": [],
        "busy": False,
        "conditions": [],
        "connections": [],
        "connection_count": 0,
        "watched": False,
        "link_source": None,
        "settings": {},
        "users": {},
    }
    seen, stand_in = LiveServer(params, document, service).make(login)
    if document and "found" not in seen:
        stored = _describe_stored(document, service, params)
        seen.update(stored, obstacles=list(dict.fromkeys([*seen.get("obstacles", []), *stored["obstacles"]])))
    observed.update(seen)
    if params["compact"] and observed["cluster"]:
        from .._cluster.compact import compact

        observed["cluster"] = compact(observed["cluster"])
    server = observed["server"]
    observed["host"] = describe_host(params, Release(server["product"], server["version"]) if server else None)
    observed["program"] = describe_program(params, observed)
    observed["logged_in"] = observed["problem"] is None
    observed["running"] |= service is not None and service.is_running
    with remembering(service):
        observed["rehearsal"] = predict(params["rehearse"], stand_in) if params["rehearse"] else {}
    return observed


def _describe_file(stored: Mapping[str, str], service: Service | None, params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "settings": select_settings(stored, params["settings"]),
        "defines_users": "user" in stored or "role" in stored,
        **describe_data(as_started_by(service, stored)),
    }


def _describe_stored(document: Document, service: Service | None, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``found`` and ``obstacles`` as far as the file tells them."""
    values, program = as_started_by(service, at_start(document.entries)), server_program(params)
    default = None
    with contextlib.suppress(OSError):
        default = next_default(document)
    return {
        "obstacles": [*obstacles.of_file(document, None), *obstacles.of_hidden_socket(document)],
        "found": {
            **found.describe_directives(values, default, params["tls_dir"]),
            **found.describe_links(values, document),
            **found.describe_process(values, None, str(program), look_up(params["owner"], params["group"])),
            "config_file": str(document.path),
            "executable": str(program) if program.exists() else None,
        },
    }
