"""The call departure: making sure, from a server that stays, that other instances are gone."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from typing import Any

from .._connection import CONNECTION_SPEC, Client, Login
from .._errors import KeyfleetError
from .._replication.address import Address
from .._replication.observe import observe
from .._waiting import wait_for

SPEC: dict[str, Any] = {
    **CONNECTION_SPEC,
    "silent": {"type": "list", "elements": "dict", "default": []},
    "replicas": {"type": "list", "elements": "dict", "default": []},
    "wait_timeout": {"type": "float", "required": True},
}

_DIAL_SECONDS = 2


def run(params: Mapping[str, Any], check_mode: bool) -> dict[str, Any]:
    """Fail if one of ``silent`` takes a connection. Then wait until this server has none of ``replicas``."""
    if alive := next(filter(_answers, map(Address.of, params["silent"])), None):
        raise KeyfleetError(
            f"{alive} still answers, but this run cannot reach its host to stop it, and it would join again by itself. "
            "Have the host in the fleet's group, not in valkey_fleet_absent, and reachable; or switch it off first."
        )
    with Client(Login.from_params(params)) as client:

        def linked() -> str | None:
            left = set(map(Address.of, observe(client)["replicas"])) & set(map(Address.of, params["replicas"]))
            return f"it still lists {', '.join(sorted(map(str, left)))}" if left else None

        wait_for(
            linked,
            where=f"The server at {client.login.address}",
            expected="the removed replicas to leave",
            seconds=params["wait_timeout"],
            advice="A replica that lost power is dropped after repl-timeout. Run again then.",
            log=list,
            resumable=True,
        )
    return {"changed": False}


def _answers(address: Address) -> bool:
    try:
        socket.create_connection((address.host, address.port), _DIAL_SECONDS).close()
    except OSError:
        return False
    return True
