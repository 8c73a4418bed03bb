"""The work of valkey_sentinel: the file while Sentinel is stopped, its own commands while it runs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._config.declared import without_missing
from .._config.document import load
from .._config.stored import effective
from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import NotListeningError
from .._lock import editing_file
from . import running, stopped
from .declared import parse

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "path": {"type": "path", "required": True},
    "settings": {"type": "dict"},
    "content": {"type": "str"},
    "optional": {"type": "list", "elements": "str"},
    "name": {"type": "str", "required": True},
    "primary_host": {"type": "str"},
    "primary_port": {"type": "int"},
    "quorum": {"type": "int"},
    "options": {"type": "dict"},
    "auth_user": {"type": "str"},
    "auth_password": {"type": "str", "no_log": True},
    "sentinel_user": {"type": "str"},
    "sentinel_password": {"type": "str", "no_log": True},
    "announce_host": {"type": "str"},
    "announce_port": {"type": "int"},
    "hostnames": {"type": "bool"},
    "fail_over_from": {
        "type": "dict",
        "options": {"host": {"type": "str", "required": True}, "port": {"type": "int", "required": True}},
    },
    "coordinated": {"type": "bool", "default": False},
    "wait_timeout": {"type": "float", "default": 60.0},
}
WITHHELD = ("settings", "content")
"""Options that may hold secrets among ordinary values."""


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Bring one Sentinel to what was declared, as far as its being stopped or running allows."""
    declared = parse(params)
    login = Login.from_params(params)
    document = load(Path(params["path"]))
    directives = without_missing(declared.directives, params["optional"] or [], effective(document.entries))
    declared = replace(declared, directives=directives)
    try:
        client = Client(login)
    except NotListeningError:
        if declared.fail_over_from:
            raise
        with editing_file(document.path, check_mode):
            return stopped.configure(declared, load(document.path), login, check_mode).result()
    with client:
        return running.configure(declared, document, client, params["wait_timeout"], check_mode).result()
